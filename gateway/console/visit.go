package console

import (
	"bytes"
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const maxFormBytes = 1 << 20

var errNoPage = status.Error(codes.NotFound, "there is no page at this address")

// A visit is one request. Templates see its exported members.
type visit struct {
	*console
	w http.ResponseWriter
	r *http.Request
	// token is from the cookie, and may be empty.
	token token
	// place is the path that the navigation goes by.
	place string

	// These are set once it is known who signed in. ctx makes calls as them.
	ctx    context.Context
	key    string
	Caller *sandqv1.Caller

	// Page is what the page shows, and Problem what to say above that.
	Page    any
	Problem string
}

func (c *console) handler(serve func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{console: c, w: w, r: r, place: r.URL.Path}
		if cookie, err := r.Cookie(v.cookie().Name); err == nil {
			v.token = token(cookie.Value)
		}
		err := v.readForm()
		if err == nil {
			err = serve(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}

func (v *visit) readForm() error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
	err := v.r.ParseForm()
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return status.Errorf(codes.InvalidArgument, "the form holds more than %d MiB; for a larger job use sandq run", maxFormBytes>>20)
	}
	// No codec stands between the console and the service to refuse what is not UTF-8.
	for _, values := range v.r.Form {
		if slices.ContainsFunc(values, func(value string) bool { return !utf8.ValidString(value) }) {
			err = errors.New("a value is not UTF-8")
		}
	}
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "the address or the form cannot be read: %v", err)
	}
	if v.r.Method == http.MethodPost && (v.token == "" || subtle.ConstantTimeCompare([]byte(v.r.PostFormValue("csrf")), []byte(v.CSRF())) != 1) {
		return status.Error(codes.PermissionDenied, "the form is out of date, or this browser refuses cookies; go back, reload the page and try again")
	}
	return nil
}

// typed is a field of a form as it was typed, since a browser sends each newline as CRLF.
func (v *visit) typed(name string) string {
	return strings.ReplaceAll(v.r.PostFormValue(name), "\r\n", "\n")
}

// CSRF is what each form has to carry.
func (v *visit) CSRF() string { return v.token.proof() }

func (v *visit) may(method string) bool {
	own, _ := v.Reach(v.r.Context(), v.key, method)
	return own
}

// Sections are those that the caller can use.
func (v *visit) Sections() []section {
	return slices.DeleteFunc(sections(), func(s section) bool { return !v.may(s.method) })
}

// Offers tells whether the caller can use a section.
func (v *visit) Offers(path string) bool {
	return slices.ContainsFunc(sections(), func(s section) bool { return s.Path == path && v.may(s.method) })
}

// Within tells whether the page belongs to a section.
func (v *visit) Within(s section) bool { return strings.HasPrefix(v.place, Root+s.Path) }

func offered(s section) func(*visit) error {
	return func(v *visit) error {
		if !v.may(s.method) {
			return status.Errorf(codes.PermissionDenied, "your roles do not reach the page %q; an admin can change them", s.Title)
		}
		return s.serve(v)
	}
}

func (v *visit) home() error {
	usable := v.Sections()
	if len(usable) == 0 {
		return status.Error(codes.PermissionDenied, "your principal has no role yet; ask an admin for one")
	}
	return v.redirect(Root + usable[0].Path)
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.r, to, http.StatusSeeOther)
	return nil
}

func (v *visit) show(name string, page any) error { return v.render(http.StatusOK, name, page) }

// showDespite shows a page with a form, and above it err if that is something to put right in the form.
func (v *visit) showDespite(err error, name string, page any) error {
	switch code := status.Code(err); code {
	case codes.OK, codes.InvalidArgument, codes.FailedPrecondition, codes.ResourceExhausted:
		v.Problem = status.Convert(err).Message()
		return v.render(runtime.HTTPStatusFromCode(code), name, page)
	default:
		return err
	}
}

func (v *visit) render(code int, name string, page any) error {
	v.Page = page
	var html bytes.Buffer
	if err := v.pages[name].ExecuteTemplate(&html, "layout", v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(code)
	_, _ = html.WriteTo(v.w) // The caller has gone, and there is nobody else to tell.
	return nil
}

func (v *visit) fail(err error) {
	refusal, told := status.FromError(err)
	switch {
	case v.r.Context().Err() != nil:
		return
	case refusal.Code() == codes.Unauthenticated:
		v.askToSignIn()
		return
	case !told:
		v.Logger.Error("the console could not make a page", "route", v.r.Pattern, "error", err)
		refusal = status.New(codes.Unavailable, "the page could not be made; try again, and if this lasts look at the gateway's log")
	}
	title := "Something went wrong"
	switch refusal.Code() {
	case codes.NotFound:
		title = "Not found"
	case codes.PermissionDenied:
		title = "Not allowed"
	case codes.InvalidArgument, codes.FailedPrecondition, codes.ResourceExhausted:
		title = "That could not be done"
	}
	if err := v.render(runtime.HTTPStatusFromCode(refusal.Code()), "error", fact{title, refusal.Message()}); err != nil {
		http.Error(v.w, title, http.StatusInternalServerError)
	}
}
