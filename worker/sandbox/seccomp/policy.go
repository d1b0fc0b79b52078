package seccomp

import "golang.org/x/sys/unix"

// allowed lists the system calls that a job may make with any arguments. A name that this
// architecture lacks is passed over.
var allowed = []string{
	// Descriptors.
	"read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile",
	"copy_file_range splice tee close close_range dup dup2 dup3 pipe pipe2 fcntl flock ioctl",
	"fsync fdatasync sync_file_range fadvise64 readahead fallocate ftruncate memfd_create",

	// Files and folders.
	"open openat openat2 creat stat lstat fstat newfstatat fstatat statx statfs fstatfs truncate",
	"access faccessat faccessat2 getdents getdents64 getcwd chdir fchdir umask mkdir mkdirat rmdir",
	"rename renameat renameat2 link linkat unlink unlinkat symlink symlinkat readlink readlinkat",
	"chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat",
	"getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr",
	"setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr",
	"inotify_init inotify_init1 inotify_add_watch inotify_rm_watch",
	"mknod mknodat", // For FIFOs. A device takes a capability.

	// Waiting.
	"poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait",
	"epoll_pwait2 eventfd eventfd2 futex futex_waitv get_robust_list set_robust_list",

	// Memory.
	"brk mmap munmap mremap mprotect madvise msync mlock mlock2 munlock mlockall munlockall",
	"membarrier pkey_alloc pkey_free pkey_mprotect mseal map_shadow_stack get_mempolicy",

	// Processes and threads.
	"fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid getpgrp",
	"setpgid getsid setsid set_tid_address rseq arch_prctl prctl pidfd_open getrusage times",
	"getrlimit setrlimit getpriority setpriority ioprio_get getcpu sched_yield sched_getaffinity",
	"sched_setaffinity sched_getparam sched_setparam sched_getscheduler sched_setscheduler",
	"sched_getattr sched_get_priority_max sched_get_priority_min sched_rr_get_interval",

	// A filter cannot see the flags of clone3, and a job's start needs it to be born into a cgroup.
	// What stops it making a user namespace is its cell's limit of none.
	"clone3",
	// A warm interpreter's child joins its cell with this. Without capabilities it fails.
	"setns",

	// Identity. With one id mapped and no capabilities, the setters can change nothing.
	"getuid geteuid getresuid getgid getegid getresgid getgroups capget capset",
	"setuid setreuid setresuid setfsuid setgid setregid setresgid setfsgid setgroups",

	// A job may confine itself further.
	"seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self",

	// Signals.
	"rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait",
	"rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack signalfd signalfd4 kill tkill tgkill",
	"pidfd_send_signal pause restart_syscall",

	// Time.
	"time gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep alarm getitimer",
	"setitimer timer_create timer_settime timer_gettime timer_getoverrun timer_delete",
	"timerfd_create timerfd_settime timerfd_gettime",

	// Sockets, once made.
	"bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt",
	"sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg",

	// Shared memory, semaphores and queues, all of which end with the job's IPC namespace.
	"shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl",
	"mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr",

	// The machine.
	"uname sysinfo getrandom",
}

// ignored lists the calls that report success and do nothing. These would flush the host's disks,
// and a job's own files never outlast the machine's power.
var ignored = []string{"sync syncfs"}

// guarded lists the calls that a job may make only with certain arguments.
var guarded = []guard{
	{"clone", unix.EPERM, []condition{lacks(0, unix.CLONE_NEWUSER)}},
	{"unshare", unix.EPERM, []condition{lacks(0, unix.CLONE_NEWUSER)}},
	// A job shares its init's uid, and could otherwise set the limits of the next job.
	{"prlimit64", unix.EPERM, []condition{is(0, 0)}},
	// ThreadSanitizer asks for its persona, and starts again with its addresses not randomised.
	{"personality", unix.EPERM, []condition{is(0, 0xffffffff, 0, 0x40000)}},
	// Other families reach the hypervisor (vsock) or make the host load modules.
	{"socket", unix.EAFNOSUPPORT, []condition{
		is(0, unix.AF_UNIX),
		is(0, unix.AF_INET).and(isInternetProtocol),
		is(0, unix.AF_INET6).and(isInternetProtocol),
		// The C library lists network interfaces this way.
		is(0, unix.AF_NETLINK).and(is(2, unix.NETLINK_ROUTE)),
	}},
	{"socketpair", unix.EAFNOSUPPORT, []condition{is(0, unix.AF_UNIX)}},
}

var isInternetProtocol = is(2, unix.IPPROTO_IP, unix.IPPROTO_TCP, unix.IPPROTO_UDP)
