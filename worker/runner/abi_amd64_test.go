package runner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCallsOfThe32BitABIAreRefused(t *testing.T) {
	t.Parallel()
	// mov eax, 20 (getpid); int 0x80; ret
	const code = `
import ctypes, mmap, os
page = mmap.mmap(-1, 4096, prot=7)
page.write(bytes.fromhex("b814000000cd80c3"))
print(ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))() == os.getpid())`
	want := ending{Stdout: "False\n"}
	if host := natively(t, python(code)); host.Stdout != "True\n" {
		want = host // This kernel has no such ABI, and the instruction is a fault anywhere.
	}
	warmAndCold(t, func(t *testing.T, start option) {
		assert.Equal(t, want, endingOf(run(t, python(code, start))))
	})
}
