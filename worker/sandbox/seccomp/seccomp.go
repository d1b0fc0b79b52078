// Package seccomp owns the system calls that a job may make.
//
// Any other call, and every call of another ABI, fails with ENOSYS, which programs take for an
// old kernel and work around. Nothing is killed for asking.
package seccomp

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets into the kernel's struct seccomp_data.
const (
	numberOffset    = 0
	archOffset      = 4
	argumentsOffset = 16
)

// Install confines the calling thread, and all that it starts, for good. The caller has locked
// its goroutine to the thread.
func Install() error {
	machine, err := arch.GetInfo("")
	if err != nil {
		return err
	}
	raw, err := bpf.Assemble(program(machine))
	if err != nil {
		return fmt.Errorf("assembling the seccomp filter: %w", err)
	}
	filter := make([]unix.SockFilter, len(raw))
	for i, r := range raw {
		filter[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("setting no_new_privs: %w", err)
	}
	loaded := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&loaded)))
	if errno != 0 {
		return fmt.Errorf("installing the seccomp filter: %w", errno)
	}
	return nil
}

// program lays the policy out as one test after another. The kernel remembers which calls are
// allowed whatever their arguments, so its length costs those nothing.
//
// The library's own assembler is not used: after an argument fails to match, it compares that
// argument with the numbers of the calls that follow. Here every call's block ends in a verdict.
func program(machine *arch.Info) []bpf.Instruction {
	code := []bpf.Instruction{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(machine.ID), SkipTrue: 1},
		answer(unix.ENOSYS),
		bpf.LoadAbsolute{Off: numberOffset, Size: 4},
	}
	decide := func(block []bpf.Instruction, names ...string) {
		for name := range strings.FieldsSeq(strings.Join(names, " ")) {
			if number, known := machine.SyscallNames[name]; known {
				code = append(code, bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(number), SkipFalse: uint8(len(block))})
				code = append(code, block...)
			}
		}
	}
	for _, g := range guarded {
		decide(g.block(), g.name)
	}
	decide([]bpf.Instruction{allow}, allowed...)
	decide([]bpf.Instruction{answer(0)}, ignored...)
	return append(code, answer(unix.ENOSYS))
}

var allow = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}

func answer(errno unix.Errno) bpf.Instruction {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

// A guard allows a call if any of its conditions holds.
type guard struct {
	name      string
	otherwise unix.Errno
	anyOf     []condition
}

func (g guard) block() []bpf.Instruction {
	var block []bpf.Instruction
	for _, holds := range g.anyOf {
		block = append(block, holds([]bpf.Instruction{allow})...)
	}
	return append(block, answer(g.otherwise))
}

// A condition wraps code so that it is skipped unless the condition holds.
type condition func(then []bpf.Instruction) []bpf.Instruction

func (c condition) and(other condition) condition {
	return func(then []bpf.Instruction) []bpf.Instruction { return c(other(then)) }
}

// load reads the low half of an argument, which is all of it that the guarded calls heed.
func load(argument uint32) bpf.Instruction {
	return bpf.LoadAbsolute{Off: argumentsOffset + 8*argument, Size: 4}
}

func is(argument uint32, anyOf ...uint32) condition {
	return func(then []bpf.Instruction) []bpf.Instruction {
		code := []bpf.Instruction{load(argument)}
		for i, value := range anyOf {
			code = append(code, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipTrue: uint8(len(anyOf) - i)})
		}
		return slices.Concat(code, []bpf.Instruction{bpf.Jump{Skip: uint32(len(then))}}, then)
	}
}

func lacks(argument, bits uint32) condition {
	return func(then []bpf.Instruction) []bpf.Instruction {
		skip := bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: bits, SkipTrue: uint8(len(then))}
		return slices.Concat([]bpf.Instruction{load(argument), skip}, then)
	}
}
