package export

import (
	"bytes"
	"crypto/sha256"
	"encoding/csv"
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func text(name, value string, room int) Value {
	return Value{Name: name, Data: []byte(value[:min(len(value), room)]), Size: int64(len(value)), Digest: sha256.Sum256([]byte(value))}
}

// everyType is the examples that pin the entries' format, each with the same code.
func everyType(t require.TestingT, format Format, code string) (records []*Record) {
	lines, err := os.ReadFile("../../../audit/testdata/v1.jsonl")
	require.NoError(t, err)
	for line := range bytes.Lines(lines) {
		record := &Record{Body: bytes.TrimSpace(line)}
		if bytes.Contains(line, []byte(`"execution":`)) {
			record.Submitter, record.Language, record.EndUser = "ann", "python", code[:min(len(code), 256)]
		}
		if bytes.Contains(line, []byte(`"code":`)) {
			record.Values = append(record.Values, text("code", code, format.Room("code")))
		}
		if bytes.Contains(line, []byte(`"address":`)) {
			record.Values = append(record.Values, text("address", "2001:db8::1", format.Room("address")))
		}
		records = append(records, record)
	}
	return records
}

func file(t require.TestingT, format Format, records ...*Record) string {
	out := bytes.NewBuffer(format.Header())
	for _, record := range records {
		require.NoError(t, format.Append(out, record))
	}
	return out.String() + string(format.Footer(int64(len(records))))
}

func TestASpreadsheetTakesNoTextForSomethingElse(t *testing.T) {
	t.Parallel()
	for given, want := range map[string]string{
		"print(1)": "print(1)", "worker-1": "worker-1", "März": "März", "mary": "mary", `{"a":1}`: `{"a":1}`, "": "",
		"=1+1": "'=1+1", " =1": "' =1", "\t@x": "'\t@x", "＝1": "'＝1", "007": "'007", "1e5": "'1e5", "#N/A": "'#N/A", "'a'": "''a'",
		"TRUE": "'TRUE", "MARCH1": "'MARCH1", "Sep 2, 2030\n": "'Sep 2, 2030\n",
		"a\r\nb\rc\x00\x7f\xff": "a\nb␍c␀\uFFFD\uFFFD", "a = -1\n=2;+3;\"@4": "a = -1\n'=2;'+3;\"'@4",
	} {
		require.Equal(t, want, textCell(given))
	}
}

func TestNoTextBreaksARowOrALineOrBecomesAFormula(t *testing.T) {
	t.Parallel()
	formula := regexp.MustCompile(`(^|[;\n]"*)[=+@-]`)
	pieces := rapid.SampledFrom([]string{`"`, ",", ";", "\n", "\r", "\t", "=", "+", "-", "@", "\x00", "\xff", "a", "😀", " ", "\u2028"})
	rapid.Check(t, func(t *rapid.T) {
		code := strings.Join(rapid.SliceOfN(pieces, 1, 12).Draw(t, "pieces"), "")
		written := file(t, CSV{}, everyType(t, CSV{}, code)[0])
		require.True(t, utf8.ValidString(written))
		rows, err := csv.NewReader(strings.NewReader(written)).ReadAll()
		require.NoError(t, err)
		require.Len(t, rows, 3)
		for _, cell := range rows[1] {
			require.NotRegexp(t, formula, cell)
		}
		for _, format := range []Format{JSONL{}, OCSF{}} {
			line := file(t, format, everyType(t, format, code)[0])
			require.True(t, json.Valid([]byte(line)) && utf8.ValidString(line), line)
			require.Equal(t, len(line)-1, strings.IndexAny(line, "\r\n"))
		}
	})
}

func TestNoCellPassesExcelsLimitOrIsCutInSilence(t *testing.T) {
	t.Parallel()
	for _, piece := range []string{"a", "語", "😀", ";=", "\r\n"} {
		rows, err := csv.NewReader(strings.NewReader(file(t, CSV{}, everyType(t, CSV{}, strings.Repeat(piece, 40_000))[0]))).ReadAll()
		require.NoError(t, err)
		code := rows[1][12]
		require.LessOrEqual(t, len(utf16.Encode([]rune(code))), 32_767)
		require.Contains(t, code, "[cut here")
		require.NotContains(t, code, "\uFFFD")
	}
}

func TestEveryTypeIsAnEventWithWhatItsClassRequires(t *testing.T) {
	t.Parallel()
	required := map[float64]string{
		1009: "device.type_id device.name script.type_id script.script_content.value",
		1007: "device.type_id device.name process.uid",
		4001: "metadata.profiles src_endpoint.uid dst_endpoint",
		6003: "api.operation src_endpoint",
	}
	types := map[any]any{}
	for line := range strings.Lines(file(t, OCSF{}, everyType(t, OCSF{}, "print(1)")...)) {
		var event object
		require.NoError(t, json.Unmarshal([]byte(line), &event))
		class := event["class_uid"].(float64)
		require.Contains(t, required, class)
		require.Equal(t, class*100+event["activity_id"].(float64), event["type_uid"])
		for path := range strings.FieldsSeq("time category_uid severity_id actor metadata.version metadata.product.name " + required[class]) {
			var at any = event
			for name := range strings.SplitSeq(path, ".") {
				require.Contains(t, at, name, line)
				at = at.(object)[name]
			}
		}
		types[event["message"]] = int(event["type_uid"].(float64))
	}
	require.Subset(t, types, map[any]any{
		"execution.accepted": 100901, "execution.refused": 100901, "execution.assigned": 100701, "execution.finished": 100702, "execution.lost": 100702,
		"key.created": 600301, "audit.read": 600302, "execution.cancelled": 600303, "content.erased": 600304, "auth.failed": 600399,
		"connection.allowed": 400101, "connection.refused": 400105, "secret.set": 600303, "secret.deleted": 600304,
	})
}

func TestADestinationIsAnEndpointOnlyIfItIsAHostAndAPort(t *testing.T) {
	t.Parallel()
	require.Equal(t, object{"hostname": "a.test", "port": uint64(443)}, destination("a.test:443"))
	require.Equal(t, object{"ip": "2001:db8::1", "port": uint64(22)}, destination("[2001:db8::1]:22"))
	for _, text := range []string{"", "********.test:443", `"2130706433:80"`, "a.test:70000"} {
		require.Equal(t, object{"name": "(unknown)"}, destination(text), text)
	}
}
