package console

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/gateway/internal/front"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var errSignedOut = status.Error(codes.Unauthenticated, "nobody is signed in")

// cookie has no value yet. It is Lax so that a link from a chat to a waiting job finds its approver signed in.
func (v *visit) cookie() *http.Cookie {
	cookie := &http.Cookie{Name: "sandq", Path: Root, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if v.r.TLS != nil {
		// A browser lets no other host set a cookie of this name.
		cookie.Name, cookie.Path, cookie.Secure = "__Host-sandq", "/", true
	}
	return cookie
}

func (v *visit) giveToken(t token) {
	cookie := v.cookie() //nolint:gosec // See there.
	v.token, cookie.Value, cookie.MaxAge = t, string(t), int(signInLife.Seconds())
	http.SetCookie(v.w, cookie)
}

// signedIn has the service check the key on every request, which is how revoking it ends its sign-ins.
func signedIn(serve func(*visit) error) func(*visit) error {
	return func(v *visit) (err error) {
		if v.key, err = v.token.open(v.r.Context(), v.SignIns.SignIn, asCookie); err != nil {
			return err
		} else if v.key == "" {
			return errSignedOut
		}
		v.ctx = front.Context(v.r, "Bearer "+v.key)
		if v.Caller, err = v.api.GetCaller(v.ctx, &sandqv1.GetCallerRequest{}); err != nil {
			return err
		}
		return serve(v)
	}
}

func (v *visit) askToSignIn() {
	to := Root + "sign-in"
	if v.key != "" {
		// The key is dead for good. Should this fail, the next request tries again.
		_ = v.endSignIn()
	}
	if v.r.Method == http.MethodGet && v.r.URL.Path != Root {
		to += "?next=" + url.QueryEscape(v.r.URL.RequestURI())
	}
	_ = v.redirect(to)
}

// next is where to go after signing in, which is always within the console.
func (v *visit) next() string {
	given, err := url.Parse(v.r.FormValue("next"))
	if err != nil || !strings.HasPrefix(path.Clean(given.Path), Root) {
		return Root
	}
	return (&url.URL{Path: path.Clean(given.Path), RawQuery: given.Query().Encode()}).String()
}

func (v *visit) signInPage() error {
	link := token(v.r.FormValue("link"))
	if link == "" || v.r.Method == http.MethodHead {
		return v.signInForm(http.StatusOK, "")
	}
	key, err := link.open(v.r.Context(), v.SignIns.TakeSignIn, asLink)
	if err != nil {
		return err
	} else if key != "" {
		return v.beginSignIn(key)
	}
	if key, err = v.token.open(v.r.Context(), v.SignIns.SignIn, asCookie); err != nil {
		return err
	} else if key != "" {
		return v.redirect(v.next())
	}
	return v.signInForm(http.StatusUnauthorized, "That link has been used, or has expired. Sign in with an API key.")
}

func (v *visit) signInForm(code int, problem string) error {
	// This token stands for no key. It ties the form to the browser.
	if v.token == "" {
		v.giveToken(newToken())
	}
	v.Problem = problem
	return v.render(code, "sign-in", v.next())
}

func (v *visit) signIn() error { return v.beginSignIn(strings.TrimSpace(v.r.PostFormValue("key"))) }

func (v *visit) beginSignIn(key string) error {
	_, err := v.api.GetCaller(front.Context(v.r, "Bearer "+key), &sandqv1.GetCallerRequest{})
	if status.Code(err) == codes.Unauthenticated {
		return v.signInForm(http.StatusUnauthorized, "That key is unknown, has expired or was revoked. Check it, or ask an admin for another.")
	} else if err != nil {
		return err
	}
	if err := v.endSignIn(); err != nil {
		return err
	}
	// The token is new, since someone else may have planted the one before.
	t, err := issue(v.r.Context(), v.SignIns, asCookie, key)
	if err != nil {
		return err
	}
	v.giveToken(t)
	return v.redirect(v.next())
}

func (v *visit) endSignIn() error {
	_, err := v.token.open(v.r.Context(), v.SignIns.TakeSignIn, asCookie)
	return err
}

func (v *visit) signOut() error {
	if err := v.endSignIn(); err != nil {
		return err
	}
	v.giveToken(newToken())
	return v.redirect(Root + "sign-in")
}
