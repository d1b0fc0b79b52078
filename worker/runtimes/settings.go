package runtimes

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/sandq-dev/sandq/internal/language"
)

// Settings describe a runtime. docs/runtimes.md explains each key.
type Settings struct {
	Name     string `yaml:"-"`
	Language string `yaml:"language"`
	Source   string `yaml:"source"`
	Disabled bool   `yaml:"disabled"`

	Root   string            `yaml:"root"`
	Image  *Image            `yaml:"image"`
	Prefix string            `yaml:"prefix"`
	Mounts []string          `yaml:"mounts"`
	Path   []string          `yaml:"path"`
	Env    map[string]string `yaml:"env"`

	Probe    Command              `yaml:"probe"`
	Prepare  []Step               `yaml:"prepare"`
	Compile  Command              `yaml:"compile"`
	Run      Command              `yaml:"run"`
	Heap     Heap                 `yaml:"heap"`
	Profiles map[Profile][]string `yaml:"profiles"`

	// changes has what the operator's file says of how jobs are built and run. The built-in settings
	// are not in it, or a new release of sandq could strand every job that is pinned to a digest.
	changes string
}

func (s *Settings) conduct() (text string) {
	if s.Source != "" || len(s.Path)+len(s.Env)+len(s.Prepare)+len(s.Compile)+len(s.Run) > 0 || s.Heap != (Heap{}) {
		text = fmt.Sprintf("%q %q %q %q %q %#v", s.Source, s.Path, s.Env, s.Compile, s.Run, s.Heap)
	}
	for _, step := range s.Prepare {
		text += fmt.Sprintf(" %q %q", step.Name, step.Run)
	}
	return text
}

// An Image is an OCI image in a registry or in a file.
type Image struct {
	Reference    string `yaml:"reference"`
	Username     string `yaml:"username"`
	PasswordFile string `yaml:"password_file"`
	Tarball      string `yaml:"tarball"`
	Digest       string `yaml:"digest"`
}

// A Step makes something once that speeds up many compiles.
type Step struct {
	Name string `yaml:"name"`
	// When is what a job's code has to match to set it off.
	When Pattern `yaml:"when"`
	// Wait has that job wait for it.
	Wait bool    `yaml:"wait"`
	Run  Command `yaml:"run"`
}

// Heap is for a language that limits its own memory.
type Heap struct {
	// ReserveMB is about how much it needs beside its heap.
	ReserveMB int `yaml:"reserve_mb"`
	// A program that reaches that limit says FullMessage, and ends with FullExitCode.
	FullMessage  string `yaml:"full_message"`
	FullExitCode int32  `yaml:"full_exit_code"`
}

// A Command is written as a list of words, or as a script for /bin/sh.
type Command []string

// UnmarshalYAML takes either form.
func (c *Command) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		if node.Style == 0 && len(node.LineComment) > 1 && node.LineComment[1] != ' ' {
			return fmt.Errorf(`line %d: YAML takes %q for a comment: write "|", and the script on the next line`, node.Line, node.LineComment)
		}
		*c = Command{"/bin/sh", "-c", node.Value, "sh"}
		return nil
	}
	return node.Decode((*[]string)(c))
}

// A Pattern is a regular expression. The zero one matches anything.
type Pattern struct{ compiled *regexp.Regexp }

// UnmarshalYAML compiles it.
func (p *Pattern) UnmarshalYAML(node *yaml.Node) (err error) {
	if p.compiled, err = regexp.Compile(node.Value); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}

// Matches tells whether code has a match.
func (p Pattern) Matches(code []byte) bool { return p.compiled == nil || p.compiled.Match(code) }

//go:embed builtin/*.yaml
var builtinFiles embed.FS

// Load gives the runtimes that are not disabled, by name: the built-in ones, as the file at path
// changes and adds to them. The path may be empty.
func Load(path string) ([]Settings, error) {
	all := map[string]Settings{}
	names, _ := fs.Glob(builtinFiles, "builtin/*") // It fails only for a bad pattern.
	for _, name := range names {
		text, err := builtinFiles.ReadFile(name)
		if err := errors.Join(err, merge(all, text, false)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("--runtimes: %w", err)
		}
		if err := merge(all, text, true); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	sorted := slices.SortedFunc(maps.Values(all), func(a, b Settings) int { return cmp.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(sorted, func(s Settings) bool { return s.Disabled }), nil
}

type file[Entry any] struct {
	Runtimes map[string]Entry `yaml:"runtimes"`
}

var unknownKey = regexp.MustCompile(`field (.*) not found in type .*`)

// merge lays each of a file's entries over a copy of its language's usual runtime, as that was before.
func merge(all map[string]Settings, text []byte, operators bool) error {
	// Only a decoder can refuse unknown keys, and only a node can be decoded over what is there.
	var stated file[Settings]
	var nodes file[yaml.Node]
	strict := yaml.NewDecoder(bytes.NewReader(text))
	strict.KnownFields(true)
	if err := strict.Decode(&stated); err != nil && !errors.Is(err, io.EOF) {
		return errors.New(unknownKey.ReplaceAllString(err.Error(), `there is no setting "$1" here`))
	}
	if err := strict.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return errors.New(`there is a second document after "---": put every runtime in the first`)
	}
	if err := yaml.Unmarshal(text, &nodes); err != nil {
		return err
	}
	before := maps.Clone(all)
	for _, name := range slices.Sorted(maps.Keys(nodes.Runtimes)) {
		node := nodes.Runtimes[name]
		l, known := language.Named(cmp.Or(stated.Runtimes[name].Language, name))
		if !known {
			l.Name = cmp.Or(stated.Runtimes[name].Language, name)
		}
		s := before[l.Name]
		s.Env, s.Profiles = maps.Clone(s.Env), maps.Clone(s.Profiles)
		if err := node.Decode(&s); err != nil {
			return err
		}
		s.Name, s.Language, s.Source = name, l.Name, cmp.Or(s.Source, l.Source)
		if own := stated.Runtimes[name]; operators {
			s.changes = own.conduct()
		}
		if err := s.check(); err != nil {
			return fmt.Errorf("line %d: runtime %q: %w", node.Line, name, err)
		}
		all[name] = s
	}
	return nil
}
