package mcp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

var listPackagesTool = mcp.Tool{
	Name: "list_packages", Title: "List languages and packages",
	Description: "Lists the environments that code can run in, with their versions and the packages installed in each.",
	Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)},
}

type listPackagesInput struct {
	Language string `json:"language,omitempty" jsonschema:"Only this language's."`
}

func (t tools) listPackages(ctx context.Context, in listPackagesInput) (*mcp.CallToolResult, error) {
	listed, err := t.api.ListRuntimes(ctx, &sandqv1.ListRuntimesRequest{})
	if err != nil {
		return nil, err
	}
	if known, ok := language.Named(in.Language); ok {
		in.Language = known.Name
	}
	var lines []string
	// Each name's newest version comes first.
	for _, runtime := range slices.CompactFunc(listed.GetRuntimes(), func(a, b *sandqv1.Runtime) bool { return a.GetName() == b.GetName() }) {
		if in.Language == "" || strings.EqualFold(in.Language, runtime.GetLanguage()) {
			lines = append(lines, render.VisibleLine(describe(runtime)))
		}
	}
	if len(lines) == 0 {
		return nil, fmt.Errorf("no environment runs %q; leave the language out to list them all", in.Language)
	}
	return say(strings.Join(lines, "\n")), nil
}

func describe(runtime *sandqv1.Runtime) string {
	packages := make([]string, len(runtime.GetPackages()))
	for i, p := range runtime.GetPackages() {
		packages[i] = strings.TrimSpace(p.GetName() + " " + p.GetVersion())
	}
	if len(packages) == 0 {
		packages = []string{"none listed"}
	}
	return fmt.Sprintf("runtime %s (%s, %s). Packages: %s.", runtime.GetName(), runtime.GetLanguage(), runtime.GetVersion(), strings.Join(packages, ", "))
}
