package hosts

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"unicode/utf8"
)

// Limits on a name, from RFC 1035.
const (
	maxName  = 253
	maxLabel = 63
)

// Canonical returns the one spelling of a host: a name in lower case without a final dot, or an
// address without brackets. Its errors say what is wrong without repeating the text.
func Canonical(host string) (string, error) {
	bare := host
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		bare = host[1 : len(host)-1]
	}
	if address, err := netip.ParseAddr(bare); err == nil {
		if address.Zone() != "" {
			return "", errors.New("an address cannot have a zone")
		}
		return address.Unmap().String(), nil
	}
	name := strings.TrimSuffix(host, ".")
	if len(name) > maxName {
		return "", fmt.Errorf("a name has at most %d characters", maxName)
	}
	// Checked before the case is folded, which would turn the Kelvin sign into a k.
	for _, c := range name {
		if c >= utf8.RuneSelf {
			return "", errors.New("write an international name in its ASCII form, which begins with xn--")
		}
		if !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.", c) {
			return "", errors.New("a name has only letters, digits, hyphens, underscores and dots")
		}
	}
	name = strings.ToLower(name)
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > maxLabel {
			return "", fmt.Errorf("each part of a name has 1 to %d characters", maxLabel)
		}
	}
	// Some resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as addresses, and they disagree on which.
	if isNumber(labels[len(labels)-1]) {
		return "", errors.New("write an IPv4 address as four decimal numbers without leading zeros")
	}
	return name, nil
}

func isNumber(label string) bool {
	if hex, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(hex, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}
