// Package language owns the names of the languages that sandq runs: their aliases, their file
// extensions, and what a job's source file is called.
package language

import (
	"path/filepath"
	"slices"
	"strings"
)

// A Language is one that jobs can be written in.
type Language struct {
	Name string
	// Source is the name of the job's code in its folder.
	Source     string
	aliases    []string
	extensions []string
}

// The languages that sandq runs.
var (
	Python     = Language{"python", "main.py", []string{"py", "py3", "python3"}, []string{".py"}}
	JavaScript = Language{"javascript", "main.js", []string{"js", "node", "nodejs"}, []string{".js", ".mjs", ".cjs"}}
	TypeScript = Language{"typescript", "main.ts", []string{"ts"}, []string{".ts", ".mts", ".cts"}}
	Bash       = Language{"bash", "main.sh", []string{"sh", "shell"}, []string{".sh", ".bash"}}
	C          = Language{"c", "main.c", []string{"gcc"}, []string{".c"}}
	CPP        = Language{"cpp", "main.cpp", []string{"c++", "cxx", "cc", "g++"}, []string{".cpp", ".cc", ".cxx", ".c++"}}
	Go         = Language{"go", "main.go", []string{"golang"}, []string{".go"}}
	Java       = Language{"java", "Main.java", nil, []string{".java"}}
	Rust       = Language{"rust", "main.rs", []string{"rs"}, []string{".rs"}}
)

var all = []Language{Python, JavaScript, TypeScript, Bash, C, CPP, Go, Java, Rust}

// Names lists every language by its own name.
func Names() []string {
	names := make([]string, len(all))
	for i, l := range all {
		names[i] = l.Name
	}
	return names
}

// Named finds a language by its name or an alias, in any letter case.
func Named(name string) (Language, bool) {
	name = strings.ToLower(strings.TrimSpace(name))
	return find(func(l Language) bool { return l.Name == name || slices.Contains(l.aliases, name) })
}

// OfFile finds a source file's language by its extension.
func OfFile(path string) (Language, bool) {
	extension := strings.ToLower(filepath.Ext(path))
	return find(func(l Language) bool { return slices.Contains(l.extensions, extension) })
}

func find(matches func(Language) bool) (Language, bool) {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i], true
	}
	return Language{}, false
}
