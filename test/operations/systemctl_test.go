//go:build linux

package operations

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// dynamicUser owns nothing on any machine.
	dynamicUser = 61234
	// onlyPython names a file of lab.sh's.
	onlyPython = "SANDQ_RUNTIMES=/usr/local/sbin/runtimes.yaml"
)

// systemctl stands in for systemd on a machine, which would need the host's cgroups. It heeds what a
// unit says of its command, variables, user and files, and none of its hardening.
func systemctl(args []string) error {
	verb := args[0]
	for _, name := range slices.DeleteFunc(args[1:], func(arg string) bool { return arg == "--now" }) {
		var err error
		switch {
		case name == "postgresql":
			// Debian's pg_ctlcluster would sleep for two seconds at each start.
			const control = `v=$(ls /etc/postgresql); /usr/lib/postgresql/$v/bin/pg_ctl --silent --pgdata /etc/postgresql/$v/main --log /var/lib/postgresql/log "$0"`
			cmd := exec.Command("sudo", "-u", "postgres", "sh", "-c", control, verb)
			cmd.Dir, cmd.Stderr = "/", os.Stderr
			err = cmd.Run()
		case verb == "start", verb == "enable":
			err = start(name)
		case verb == "stop", verb == "disable":
			err = stop(name)
		case verb == "restart":
			err = errors.Join(stop(name), start(name))
		default:
			err = errors.New("not expected")
		}
		if err != nil {
			return fmt.Errorf("systemctl %s %s: %w", verb, name, err)
		}
	}
	return nil
}

// settings reads the NAME=VALUE lines of a unit or a file of variables.
func settings(path string) (pairs [][2]string, err error) {
	text, err := os.ReadFile(path)
	for line := range strings.SplitSeq(string(text), "\n") {
		if name, value, ok := strings.Cut(line, "="); ok && !strings.HasPrefix(line, "#") {
			pairs = append(pairs, [2]string{name, strings.Trim(value, "'")})
		}
	}
	return pairs, err
}

func command(name string) (*exec.Cmd, error) {
	unit, err := settings("/etc/systemd/system/" + name + ".service")
	as, owner, credentials := &syscall.Credential{}, strconv.Itoa(dynamicUser), "/run/"+name+".credentials"
	cmd := &exec.Cmd{Dir: "/", Env: []string{"PATH=" + path, quickExit, onlyPython}, SysProcAttr: &syscall.SysProcAttr{Setsid: true, Credential: as}}
	var overriding []string
	for _, setting := range unit {
		if err != nil {
			break
		}
		switch value := strings.NewReplacer("%d", credentials, "%S", "/var/lib").Replace(setting[1]); setting[0] {
		case "ExecStart":
			cmd.Args = strings.Fields(value)
			cmd.Path = cmd.Args[0]
		case "Environment":
			cmd.Env = append(cmd.Env, value)
		case "EnvironmentFile":
			var variables [][2]string
			variables, err = settings(value)
			for _, variable := range variables {
				overriding = append(overriding, variable[0]+"="+variable[1])
			}
		case "LoadCredential":
			id, source, _ := strings.Cut(value, ":")
			err = exec.Command("install", "-D", "-m", "400", "-o", owner, source, credentials+"/"+id).Run()
		case "StateDirectory":
			err = exec.Command("install", "-d", "-o", owner, "/var/lib/"+value).Run()
		case "DynamicUser":
			as.Uid, as.Gid = dynamicUser, dynamicUser
			cmd.Env = append(cmd.Env, "TMPDIR=/run/tmp")
			err = exec.Command("install", "-d", "-m", "1777", "/run/tmp").Run()
		case "SupplementaryGroups":
			var group *user.Group
			if group, err = user.LookupGroup(value); err == nil {
				id, _ := strconv.Atoi(group.Gid)
				as.Groups = []uint32{uint32(id)}
			}
		}
	}
	cmd.Env = append(cmd.Env, overriding...)
	return cmd, err
}

// start returns once the service has said that it is ready.
func start(name string) error {
	cmd, err := command(name)
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	log, logErr := os.OpenFile("/run/logs/"+host+"."+name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	notices, listenErr := net.ListenPacket("unixgram", "@"+name)
	if err := errors.Join(logErr, listenErr); err != nil {
		return err
	}
	defer notices.Close()
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, "NOTIFY_SOCKET=@"+name), log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _, _ = cmd.Wait(), notices.Close() }()
	notice := make([]byte, 64)
	if n, _, _ := notices.ReadFrom(notice); string(notice[:n]) != "READY=1" {
		return errors.New("it ended before it was ready")
	}
	return os.WriteFile("/run/"+name+".pid", []byte(strconv.Itoa(cmd.Process.Pid)), 0o600)
}

func stop(name string) error {
	text, err := os.ReadFile("/run/" + name + ".pid")
	if err != nil {
		return err
	}
	pid, _ := strconv.Atoi(string(text))
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return fmt.Errorf("it was not running: %w", err)
	}
	defer unix.Close(process)
	for err = unix.PidfdSendSignal(process, unix.SIGTERM, nil, 0); err == nil || errors.Is(err, unix.EINTR); {
		if _, err = unix.Poll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, -1); err == nil {
			return os.Remove("/run/" + name + ".pid")
		}
	}
	return err
}
