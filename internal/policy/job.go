package policy

// A Job is what the rules look at.
type Job struct {
	// Tenant is any string that tells one tenant from another, so that none takes every parser.
	Tenant string
	Program
	// TestCode follows Code in one file.
	TestCode string
	Checker  *Program
	Files    []File
	// Session is set for a session and for each of its calls.
	Session bool
	// Aliases is Verdict.Aliases of the session's previous call.
	Aliases []byte
}

// A Program is code that the sandbox starts.
type Program struct {
	// Language is the language's own name, not an alias.
	Language string
	// Source is the file that Code is saved as. Default: the language's usual one.
	Source string
	Code   string
}

// A File is one of a job's input files.
type File struct {
	// Path is clean, and relative to the job's folder.
	Path string
	// Read returns the file's first limit bytes, or all of a shorter file. It is called only if a
	// rule needs them, and its error is Check's.
	Read func(limit int) ([]byte, error)
}
