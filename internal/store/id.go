package store

import (
	"encoding/binary"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgtype"
)

// NewID makes an id that sorts after every other this process has made.
func NewID() uuid.UUID {
	return uuid.Must(uuid.NewV7())
}

// CreateTime is when NewID made an id, to the microsecond.
func CreateTime(id uuid.UUID) time.Time {
	// 48 bits of milliseconds, 4 of version, then 12 that count steps of 256 ns.
	bits := binary.BigEndian.Uint64(id[:])
	fraction := min(time.Duration(bits&0xfff)<<8, time.Millisecond-1)
	return time.UnixMilli(int64(bits >> 16)).Add(fraction).Truncate(time.Microsecond)
}

// firstID sorts before every id made in t's millisecond, and after every earlier one. One
// low bit is set so that it is never uuid.Nil.
func firstID(t time.Time) (id uuid.UUID) {
	binary.BigEndian.PutUint64(id[:], uint64(max(t.UnixMilli(), 0))<<16|1)
	return id
}

// registerUUID has uuid.Nil stand for NULL, both ways, and spares every id the trip through text
// that its database/sql methods would give it.
func registerUUID(types *pgtype.Map) {
	element := &pgtype.Type{Name: "uuid", OID: pgtype.UUIDOID, Codec: uuidCodec{}}
	types.RegisterType(element)
	types.RegisterType(&pgtype.Type{Name: "_uuid", OID: pgtype.UUIDArrayOID, Codec: &pgtype.ArrayCodec{ElementType: element}})
}

type uuidCodec struct{ pgtype.UUIDCodec }

func (c uuidCodec) PlanEncode(types *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.(uuid.UUID); ok && format == pgtype.BinaryFormatCode {
		return uuidPlan{}
	}
	return c.UUIDCodec.PlanEncode(types, oid, format, value)
}

func (c uuidCodec) PlanScan(types *pgtype.Map, oid uint32, format int16, target any) pgtype.ScanPlan {
	if _, ok := target.(*uuid.UUID); ok && format == pgtype.BinaryFormatCode {
		return uuidPlan{}
	}
	return c.UUIDCodec.PlanScan(types, oid, format, target)
}

type uuidPlan struct{}

func (uuidPlan) Encode(value any, buf []byte) ([]byte, error) {
	if id := value.(uuid.UUID); id != uuid.Nil {
		return append(buf, id[:]...), nil
	}
	return nil, nil
}

func (uuidPlan) Scan(src []byte, target any) error {
	id := target.(*uuid.UUID)
	*id = uuid.Nil
	copy(id[:], src)
	return nil
}
