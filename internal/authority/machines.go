package authority

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	machineName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	hostName    = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
)

// Server writes the folder of a machine that runs Postgres, NATS, a gateway or a scheduler, with a
// new certificate. That is for the name and the hosts, or with none given, for those that it had.
func (a Authority) Server(name string, hosts []string) error {
	for _, host := range hosts {
		if net.ParseIP(host) == nil && !hostName.MatchString(host) {
			return fmt.Errorf("%q is not a host name or an IP address: give it with no scheme or port", host)
		}
	}
	return a.with(func(r *record) error {
		m, err := r.machine(name, false)
		if err != nil {
			return err
		}
		if len(hosts) > 0 || len(m.Hosts) == 0 {
			m.Hosts = slices.Compact(append([]string{name}, hosts...))
		}
		cert, key, err := r.certify(name, m.Hosts)
		if err != nil {
			return err
		}
		if err := a.enrol(r, name, m); err != nil {
			return err
		}
		return errors.Join(a.write(cert, name, CertFile), a.write(key, name, KeyFile), a.writeAccounts(r, name))
	})
}

// Worker writes the folder of a worker, whose credentials open only its own subjects.
func (a Authority) Worker(name string) error {
	return a.with(func(r *record) error {
		m, err := r.machine(name, true)
		if err != nil {
			return err
		}
		return a.enrol(r, name, m)
	})
}

// Revoke lists all of a machine's NATS credentials as revoked, in each server's AccountsFile. The
// name can then be given new ones.
func (a Authority) Revoke(name string) error {
	return a.with(func(r *record) error {
		m := r.Machines[name]
		if m == nil {
			return fmt.Errorf("there is no machine %q, only: %s", name, strings.Join(slices.Sorted(maps.Keys(r.Machines)), ", "))
		}
		r.Revoked, m.Users = append(r.Revoked, m.Users...), nil
		err := a.save(r)
		for server, m := range r.Machines {
			if err == nil && !m.Worker {
				err = a.writeAccounts(r, server)
			}
		}
		if err != nil {
			return err
		}
		return os.RemoveAll(a.Path(name, CredentialsFile))
	})
}

func (r *record) machine(name string, worker bool) (*machine, error) {
	if !machineName.MatchString(name) || name == CAFile || name == recordFile {
		return nil, fmt.Errorf("%q cannot name a machine: use up to 64 letters, digits, dots, dashes and underscores", name)
	}
	if r.Machines[name] == nil {
		r.Machines[name] = &machine{Worker: worker}
	}
	if r.Machines[name].Worker != worker {
		return nil, fmt.Errorf("%s cannot be both a server and a worker: choose another name", name)
	}
	return r.Machines[name], nil
}

// enrol gives a machine NATS credentials, unless its folder has them. They are on record before
// they are written, so there are none that cannot be revoked.
func (a Authority) enrol(r *record, name string, m *machine) error {
	var credentials []byte
	if _, err := os.Stat(a.Path(name, CredentialsFile)); len(m.Users) == 0 || errors.Is(err, fs.ErrNotExist) {
		if credentials, err = r.admit(name, m); err != nil {
			return err
		}
	}
	err := a.save(r)
	if err == nil && credentials != nil {
		err = a.write(credentials, name, CredentialsFile)
	}
	if err != nil {
		return err
	}
	return a.write(r.caPEM(), name, CAFile)
}

func (a Authority) writeAccounts(r *record, server string) error {
	config, err := r.accounts()
	if err != nil {
		return err
	}
	return a.write(config, server, AccountsFile)
}
