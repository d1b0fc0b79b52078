// Package javascript owns the analysis of JavaScript and TypeScript. esbuild parses both, and prints
// plain JavaScript without types or escapes in names. It shows no tree, so tdewolff/parse makes one
// of what it printed, or of a source that is plain already.
package javascript

import (
	"bytes"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"

	"github.com/sandq-dev/sandq/internal/policy/facts"
	"github.com/sandq-dev/sandq/internal/policy/flow"
	"github.com/sandq-dev/sandq/internal/policy/loops"
)

// A walker lowers one source's tree, in the order of the text. It gives the graph offsets in place
// of lines, and analyse translates those that are reported.
type walker struct {
	flow.Graph
	loops loops.Tracker
	cursor

	declared map[*js.Var]*flow.Var
	// The parser leaves undeclared both the globals and what imports bind.
	undeclared map[string]*flow.Var
	imported   map[string]bool
	// The name that the next function is given, and what its first parameter is known to receive.
	functionName string
	received     *flow.Expr
}

// Analyse reports what a source does.
func Analyse(source string, typed bool) facts.Report {
	// esbuild's start alone takes several times as long as all the rest.
	if !typed && isPlain(source) {
		if tree, err := js.Parse(parse.NewInputString(source), js.Options{}); err == nil {
			return analyse(tree, []byte(source), linesOf(source))
		}
	}
	printed, fault := transform(source, typed)
	if fault != nil {
		return *fault
	}
	tree, err := js.Parse(parse.NewInputBytes(printed.Code), js.Options{})
	if err != nil {
		// CommonJS may return at the top level.
		tree, err = js.Parse(parse.NewInputBytes(printed.Code), js.Options{Inline: true})
	}
	if err != nil {
		return facts.Report{Fault: "nests too deeply, or has syntax that the analysis does not know"}
	}
	return analyse(tree, printed.Code, readSourceMap(printed.Map, printed.Code))
}

// isPlain reports whether a source lacks all that only esbuild reads as Node does: escapes in names,
// HTML's comments, and the rarer line ends.
func isPlain(source string) bool {
	for _, rare := range []string{`\u`, "<!--", "-->", "\r", "\u2028", "\u2029", "\x00"} {
		if strings.Contains(source, rare) {
			return false
		}
	}
	return true
}

func transform(source string, typed bool) (api.TransformResult, *facts.Report) {
	options := api.TransformOptions{
		Loader: api.LoaderJS, Platform: api.PlatformNode, Charset: api.CharsetUTF8, LogLevel: api.LogLevelSilent,
		MinifyWhitespace: true, LegalComments: api.LegalCommentsNone, TreeShaking: api.TreeShakingFalse,
		Sourcemap: api.SourceMapExternal, SourcesContent: api.SourcesContentExclude,
		// The second parser does not know these.
		Supported: map[string]bool{"decorators": false, "using": false},
	}
	if typed {
		options.Loader = api.LoaderTS
	}
	printed := api.Transform(source, options)
	if len(printed.Errors) > 0 {
		fault := &facts.Report{Fault: "has a syntax error: " + printed.Errors[0].Text}
		if at := printed.Errors[0].Location; at != nil {
			fault.FaultLine = at.Line
		}
		return printed, fault
	}
	if bytes.HasPrefix(printed.Code, []byte("#!")) {
		copy(printed.Code, "//")
	}
	return printed, nil
}

func analyse(tree *js.AST, text []byte, lines lineTable) facts.Report {
	w := &walker{
		Graph: flow.Graph{Dialect: dialect()}, cursor: cursor{text: text},
		declared: map[*js.Var]*flow.Var{}, undeclared: map[string]*flow.Var{}, imported: map[string]bool{},
	}
	w.statements(tree.List)
	for name, v := range w.undeclared {
		if !w.imported[name] {
			w.Assign(v, w.global(name))
		}
	}
	w.Solve()
	w.loops.Report(&w.Report)
	w.Report.Renumber(func(offset int) int { return lines.at(offset - 1) })
	return w.Report
}
