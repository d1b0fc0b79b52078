package sandqv1

import (
	"fmt"
	"slices"
	"strings"
)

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

// CodeFile returns what the findings call the job's code, which its runtime decides. It is empty if
// none of them is in that code.
func (j *Job) CodeFile(findings []*Finding) string {
	for _, f := range findings {
		file := f.GetFile()
		isInput := slices.ContainsFunc(j.GetFiles(), func(input *InputFile) bool { return input.GetPath() == file })
		// An input file's path may have been cut short or spelt out.
		altered := strings.HasSuffix(file, "...") || strings.Contains(file, `\u`)
		if file != "" && file != "test_code" && file != "checker" && !isInput && !altered {
			return file
		}
	}
	return ""
}
