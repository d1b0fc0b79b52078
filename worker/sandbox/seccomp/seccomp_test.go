package seccomp

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/elastic/go-seccomp-bpf/arch"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

var machines = []*arch.Info{arch.X86_64, arch.AARCH64}

// filter runs the program outside the kernel, so that every architecture's is tested on any.
func filter(t *testing.T, machine *arch.Info) func(abi arch.AuditArch, number int, arguments ...uint32) int {
	t.Helper()
	vm, err := bpf.NewVM(program(machine))
	require.NoError(t, err)
	return func(abi arch.AuditArch, number int, arguments ...uint32) int {
		data := make([]byte, argumentsOffset+6*8) // The virtual machine loads words big-endian.
		binary.BigEndian.PutUint32(data[numberOffset:], uint32(number))
		binary.BigEndian.PutUint32(data[archOffset:], uint32(abi))
		for i, argument := range arguments {
			binary.BigEndian.PutUint32(data[argumentsOffset+8*i:], argument)
		}
		verdict, err := vm.Run(data)
		require.NoError(t, err)
		return verdict
	}
}

const enosys = unix.SECCOMP_RET_ERRNO | int(unix.ENOSYS)

func TestEveryNameIsSomeArchitecturesCall(t *testing.T) {
	for name := range strings.FieldsSeq(strings.Join(slices.Concat(allowed, ignored), " ")) {
		_, onX86 := arch.X86_64.SyscallNames[name]
		_, onArm := arch.AARCH64.SyscallNames[name]
		assert.True(t, onX86 || onArm, name)
	}
}

func TestOnlyListedCallsOfTheOwnABIAreAllowed(t *testing.T) {
	listed := strings.Fields(strings.Join(allowed, " ") + " clone unshare prlimit64 personality")
	for _, machine := range machines {
		decide := filter(t, machine)
		for number := range 1024 {
			name := machine.SyscallNumbers[number]
			assert.Equal(t, slices.Contains(listed, name), decide(machine.ID, number) == unix.SECCOMP_RET_ALLOW, "%s %s", machine.Name, name)
			assert.Equal(t, enosys, decide(arch.I386.ID, number))
			assert.Equal(t, enosys, decide(arch.ARM.ID, number))
			assert.Equal(t, enosys, decide(machine.ID, number|arch.X32.SeccompMask))
		}
	}
}

func TestRefusedArgumentIsNeverTakenForACallsNumber(t *testing.T) {
	for _, machine := range machines {
		decide := filter(t, machine)
		allows := func(name string, arguments ...uint32) bool {
			return decide(machine.ID, machine.SyscallNames[name], arguments...) == unix.SECCOMP_RET_ALLOW
		}
		for value := range uint32(512) {
			assert.Equal(t, value == 0, allows("prlimit64", value))
			assert.Equal(t, slices.Contains([]uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}, value), allows("socket", value))
			assert.Equal(t, value == 0 || value == 6 || value == 17, allows("socket", unix.AF_INET6, unix.SOCK_STREAM, value))
			assert.Equal(t, value == unix.NETLINK_ROUTE, allows("socket", unix.AF_NETLINK, unix.SOCK_RAW, value))
			assert.Equal(t, value == 0, allows("personality", value))
			assert.False(t, allows("personality", value|0x400000), "READ_IMPLIES_EXEC")
			assert.True(t, allows("clone", value))
			assert.False(t, allows("clone", value|unix.CLONE_NEWUSER))
			assert.False(t, allows("unshare", value|unix.CLONE_NEWUSER))
		}
	}
}
