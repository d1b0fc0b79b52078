package sandqv1

import "fmt"

// Text gives a finding's rule, place and reason on one line.
func (f *Finding) Text() string {
	switch {
	case f.GetLine() > 0:
		return fmt.Sprintf("Rule %q, %s line %d: %s", f.GetRule(), f.GetFile(), f.GetLine(), f.GetReason())
	case f.GetFile() != "":
		return fmt.Sprintf("Rule %q, %s: %s", f.GetRule(), f.GetFile(), f.GetReason())
	}
	return fmt.Sprintf("Rule %q: %s", f.GetRule(), f.GetReason())
}
