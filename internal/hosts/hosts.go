// Package hosts owns the patterns that say where a job may connect: their syntax, their one spelling,
// and what they match. It resolves nothing.
package hosts

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A Pattern is a host or a wildcard, with or without a port:
//
//	example.com         that name, on ports 80 and 443
//	example.com:8443    that name, on that port alone
//	example.com:*       that name, on any port
//	*.example.com       every name below it, at any depth, but not example.com itself
//	192.0.2.1, [2001:db8::1]:443    that address, when the job asks for it by number
//	*                   every name and address
type Pattern struct {
	host string // canonical, or "*", or "*." and a canonical name
	port int    // or webPorts, or anyPort
}

const (
	webPorts = 0
	anyPort  = -1
)

// Parse reads a pattern. Its errors say what is wrong without repeating the text.
func Parse(text string) (Pattern, error) {
	if strings.ContainsAny(text, "/@?#") {
		return Pattern{}, errors.New("give a host such as example.com or *.example.com:8443, not a URL or a range")
	}
	if strings.Contains(text, ",") {
		return Pattern{}, errors.New("give each host by itself, not a list with commas")
	}
	host, port, err := splitPort(text)
	if err != nil {
		return Pattern{}, err
	}
	if host == "*" {
		return Pattern{host, port}, nil
	}
	name, wild := strings.CutPrefix(host, "*.")
	if strings.Contains(name, "*") {
		return Pattern{}, errors.New("a wildcard is the whole first label, as in *.example.com")
	}
	if name, err = Canonical(name); err != nil {
		return Pattern{}, err
	}
	if !wild {
		return Pattern{name, port}, nil
	}
	if isAddress(name) {
		return Pattern{}, errors.New("a wildcard goes before a name, not an address")
	}
	return Pattern{"*." + name, port}, nil
}

func splitPort(text string) (host string, port int, err error) {
	colon := strings.LastIndexByte(text, ':')
	if colon < 0 || strings.HasSuffix(text, "]") {
		return text, webPorts, nil
	}
	host, digits := text[:colon], text[colon+1:]
	if strings.Contains(host, ":") && !strings.HasSuffix(host, "]") {
		return "", 0, errors.New("an IPv6 address goes in brackets, as in [2001:db8::1]:443")
	}
	if digits == "*" {
		return host, anyPort, nil
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 {
		return "", 0, errors.New("a port is a number from 1 to 65535, or *")
	}
	return host, int(number), nil
}

// String returns the pattern's one spelling, which Parse reads back.
func (p Pattern) String() string {
	host := p.host
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	switch p.port {
	case webPorts:
		return host
	case anyPort:
		return host + ":*"
	}
	return host + ":" + strconv.Itoa(p.port)
}

// A List allows whatever any of its patterns matches. An empty one allows nothing.
type List []Pattern

// ParseList reads patterns. Its errors quote the one at fault.
func ParseList(texts []string) (List, error) {
	list := make(List, len(texts))
	for i, text := range texts {
		var err error
		if list[i], err = Parse(text); err != nil {
			return nil, fmt.Errorf("%.260q: %w", text, err)
		}
	}
	return list, nil
}

// Strings returns the patterns' spellings, sorted and without repeats.
func (l List) Strings() []string {
	var texts []string
	for _, p := range l {
		texts = append(texts, p.String())
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// Allows reports whether a connection may be made to host, as Canonical spells it, on port.
func (l List) Allows(host string, port uint16) bool {
	return port != 0 && l.Covers(Pattern{host, int(port)})
}

// Covers reports whether the list allows everything that p matches.
func (l List) Covers(p Pattern) bool {
	if p.port == webPorts {
		return l.Covers(Pattern{p.host, 80}) && l.Covers(Pattern{p.host, 443})
	}
	return slices.ContainsFunc(l, func(wide Pattern) bool { return wide.hasPort(p.port) && wide.hasHost(p.host) })
}

func (p Pattern) hasPort(port int) bool {
	return p.port == anyPort || p.port == port || p.port == webPorts && (port == 80 || port == 443)
}

// hasHost takes a host or a wildcard. The suffix that it compares begins with a dot, so it is whole
// labels; and no address ends as a name may.
func (p Pattern) hasHost(host string) bool {
	if suffix, wild := strings.CutPrefix(p.host, "*"); wild {
		return strings.HasSuffix(host, suffix)
	}
	return p.host == host
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}
