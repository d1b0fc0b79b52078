// Package console owns the web console: pages that are made on the server from templates in the
// binary. It is a client of the gRPC service with the key of whoever signed in, so it decides nothing
// about roles, and its reads are on record like any other's.
package console

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"path"
	"strings"

	"google.golang.org/grpc"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Root is the path that all of the console lies under.
const Root = "/console/"

// Pictures are data: URLs, since fetching each would put one more read on record.
const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed pages static
var files embed.FS

// Config is what a console works with besides the service. Every field is needed.
type Config struct {
	SignIns SignIns
	// Reach tells whether a key may call a method on its principal's things, and on all of its tenant's.
	// It only chooses what to offer, and leaves no refusal on record.
	Reach  func(ctx context.Context, key, method string) (own, all bool)
	Logger *slog.Logger
}

type console struct {
	Config
	api   sandqv1.SandqServiceClient
	pages map[string]*template.Template
}

// A section is a page that the navigation leads to, for those who may call its method.
type section struct {
	Path, Title string
	method      string
	serve       func(*visit) error
}

func sections() []section {
	return []section{
		{"overview", "Overview", sandqv1.SandqService_GetActivity_FullMethodName, (*visit).overview},
		{"approvals", "Approvals", sandqv1.SandqService_ApproveExecution_FullMethodName, (*visit).approvals},
		{"executions", "Executions", sandqv1.SandqService_ListExecutions_FullMethodName, (*visit).executions},
		{"batches", "Batches", sandqv1.SandqService_ListBatches_FullMethodName, (*visit).batches},
		{"audit", "Audit trail", sandqv1.SandqService_ListAuditEntries_FullMethodName, (*visit).audit},
		{"workers", "Workers", sandqv1.SandqService_ListWorkers_FullMethodName, (*visit).workers},
		{"try", "Try a snippet", sandqv1.SandqService_SubmitExecution_FullMethodName, (*visit).try},
	}
}

// New makes the handler of the paths under Root. It passes the caller's address as the call's peer,
// so conn has to be within this process.
func New(conn grpc.ClientConnInterface, config Config) (http.Handler, error) {
	c := &console{Config: config, api: sandqv1.NewSandqServiceClient(conn)}
	if err := c.parsePages(); err != nil {
		return nil, fmt.Errorf("reading the console's pages: %w", err)
	}
	mux := http.NewServeMux()
	route := func(method, path string, serve func(*visit) error) {
		mux.Handle(method+" "+Root+path, c.handler(serve))
	}
	for _, s := range sections() {
		route("GET", s.Path, signedIn(offered(s)))
	}
	route("GET", "{$}", signedIn((*visit).home))
	route("GET", "sign-in", (*visit).signInPage)
	route("POST", "sign-in", (*visit).signIn)
	route("POST", "sign-out", (*visit).signOut)
	route("GET", "executions/export", signedIn((*visit).exportExecutions))
	route("GET", "executions/{id}", signedIn((*visit).execution))
	route("GET", "executions/{id}/live", signedIn((*visit).live))
	route("GET", "executions/{id}/receipt", signedIn((*visit).receipt))
	route("GET", "executions/{id}/parts/{part}", signedIn((*visit).part))
	route("GET", "executions/{id}/parts/{part}/download", signedIn((*visit).downloadPart))
	route("POST", "executions/{id}/approve", signedIn(decide(c.api.ApproveExecution)))
	route("POST", "executions/{id}/deny", signedIn(decide(c.api.DenyExecution)))
	route("POST", "executions/{id}/cancel", signedIn((*visit).cancel))
	route("GET", "audit/export", signedIn((*visit).exportAudit))
	route("POST", "try", signedIn((*visit).run))
	route("GET", "", signedIn(func(*visit) error { return errNoPage }))
	mux.HandleFunc("GET "+Root+"static/{version}/{name}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=86400")
		http.ServeFileFS(w, r, files, "static/"+path.Base(r.PathValue("name")))
	})
	return guarded(http.NewCrossOriginProtection().Handler(mux)), nil
}

func guarded(inner http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", securityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		inner.ServeHTTP(w, r)
	})
}

// parsePages gives each page its own copy of the templates that all share, whose names begin with "shared".
func (c *console) parsePages() error {
	version := sha256.New()
	err := fs.WalkDir(files, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := files.ReadFile(name)
		version.Write(content)
		return err
	})
	if err != nil {
		return err
	}
	static := Root + "static/" + hex.EncodeToString(version.Sum(nil)[:6]) + "/"
	shared, err := template.New("").Funcs(words()).Funcs(template.FuncMap{"static": func(name string) string { return static + name }}).
		ParseFS(files, "pages/shared*.html")
	if err != nil {
		return err
	}
	entries, err := files.ReadDir("pages")
	c.pages = map[string]*template.Template{}
	for _, entry := range entries {
		if name := entry.Name(); err == nil && !strings.HasPrefix(name, "shared") {
			c.pages[strings.TrimSuffix(name, ".html")], err = template.Must(shared.Clone()).ParseFS(files, "pages/"+name)
		}
	}
	return err
}
