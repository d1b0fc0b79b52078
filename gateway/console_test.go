//go:build linux

package gateway

import (
	"encoding/csv"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/gateway/console"
	"github.com/sandq-dev/sandq/gateway/internal/inprocess"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A tab is as much of a browser as these tests need. It follows no redirect.
type tab struct {
	t      *testing.T
	url    string
	cookie *http.Cookie
	csrf   string
}

type shown struct {
	status int
	header http.Header
	body   string
}

func (b *tab) send(path string, form url.Values, header ...string) *http.Response {
	method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[form == nil]
	request := must(http.NewRequestWithContext(b.t.Context(), method, b.url+path, strings.NewReader(form.Encode())))(b.t)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	if b.cookie != nil {
		request.AddCookie(b.cookie)
	}
	return must(http.DefaultTransport.RoundTrip(request))(b.t)
}

func (b *tab) do(path string, form url.Values, header ...string) shown {
	response := b.send(path, form, header...)
	defer response.Body.Close()
	for _, b.cookie = range response.Cookies() {
		require.True(b.t, b.cookie.HttpOnly && b.cookie.SameSite == http.SameSiteLaxMode)
	}
	body := string(must(io.ReadAll(response.Body))(b.t))
	if match := regexp.MustCompile(`name="csrf" value="(\w+)"`).FindStringSubmatch(body); match != nil {
		b.csrf = match[1]
	}
	return shown{response.StatusCode, response.Header, body}
}

func (b *tab) get(page string) shown { return b.do(console.Root+page, nil) }

func (b *tab) post(page string, form url.Values) shown {
	form.Set("csrf", b.csrf)
	return b.do(console.Root+page, form)
}

func (b *tab) signedIn() bool { return b.get("executions").status == http.StatusOK }

func (r *rig) signIn(key string) *tab {
	b := &tab{t: r.t, url: r.url}
	b.get("sign-in")
	require.Equal(r.t, http.StatusSeeOther, b.post("sign-in", url.Values{"key": {" " + key + "\r\n"}}).status)
	require.True(r.t, b.signedIn())
	return b
}

func TestASignInWorksOnEveryGatewayUntilItEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	key, second := r.newKey("ann", sandqv1.Role_AUDITOR), r.startGateway()
	b := r.signIn(key.Secret)
	elsewhere := &tab{t: t, url: second.url, cookie: b.cookie}
	require.True(t, elsewhere.signedIn())
	require.NotContains(t, key.Secret, b.cookie.Value)
	for _, secret := range []string{key.Secret, b.cookie.Value} {
		require.Zero(t, r.count("sign_ins WHERE position($1::bytea IN id || sealed_key) > 0", []byte(secret)))
	}
	require.Equal(t, http.StatusUnauthorized, b.do("/v1/caller", nil).status, "the API takes no cookie")
	b.post("sign-out", url.Values{})
	require.False(t, elsewhere.signedIn(), "a copy of the cookie outlives signing out")

	b = r.signIn(key.Secret)
	r.exec("UPDATE sign_ins SET expire_time = now()")
	require.False(t, b.signedIn())
	b = r.signIn(key.Secret)
	require.Equal(t, 1, r.count("sign_ins"), "the expired one is left")
	must(r.api.RevokeKey(r.admin, &sandqv1.RevokeKeyRequest{Id: key.Id}))(t)
	require.Equal(t, "/console/sign-in?next=%2Fconsole%2Faudit%3Fcode%3Dx", b.get("audit?code=x").header.Get("Location"))
	require.Zero(t, r.count("sign_ins"))
	require.Equal(t, http.StatusUnauthorized, func() shown { b.get("sign-in"); return b.post("sign-in", url.Values{"key": {key.Secret}}) }().status)

	link := must(console.Link(t.Context(), r.store, r.secret))(t)
	_, token, _ := strings.Cut(link, "=")
	require.False(t, (&tab{t: t, url: r.url, cookie: &http.Cookie{Name: "sandq", Value: token}}).signedIn(), "a link passes for a cookie")
	for _, first := range []bool{true, false} {
		b = &tab{t: t, url: r.url}
		b.do(link, nil)
		require.Equal(t, first, b.signedIn())
	}

	mux, overTLS := http.NewServeMux(), httptest.NewRecorder()
	require.NoError(t, r.gateway.mountConsole(mux, inprocess.New()))
	mux.ServeHTTP(overTLS, httptest.NewRequest(http.MethodGet, "https://sandq.test/console/sign-in", nil))
	require.Regexp(t, `^__Host-sandq=.*; Secure`, overTLS.Header().Get("Set-Cookie"))
}

func TestAnotherSiteCanNeitherSendAFormNorBeLedTo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	b, stranger := r.signIn(r.secret), &tab{t: t, url: r.url}
	stranger.get("sign-in")
	id := r.submit(python("1"))
	for _, page := range []string{"sign-in", "sign-out", "try", "executions/" + id + "/cancel", "executions/" + id + "/approve"} {
		form := url.Values{"key": {r.secret}, "runtime": {"python"}, "code": {"1"}}
		for _, csrf := range []string{"", stranger.csrf} {
			form.Set("csrf", csrf)
			require.Contains(t, b.do(console.Root+page, form).body, "the form is out of date", page)
		}
		form.Set("csrf", b.csrf)
		require.Equal(t, http.StatusForbidden, b.do(console.Root+page, form, "Sec-Fetch-Site", "same-site").status, page)
	}
	require.True(t, b.signedIn())
	require.Equal(t, 1, r.count("queue"))

	for next, want := range map[string]string{
		"/console/audit?code=a+b": "/console/audit?code=a+b", "https://other.test/console/audit": "/console/audit",
		"//other.test": "/console/", `/\other.test`: "/console/", `/console/../\other.test`: "/console/", "/console/%2e%2e//other.test": "/console/",
	} {
		stranger.get("sign-in")
		before := stranger.cookie.Value
		require.Equal(t, want, stranger.post("sign-in", url.Values{"key": {r.secret}, "next": {next}}).header.Get("Location"))
		require.NotEqual(t, before, stranger.cookie.Value, "a planted cookie would be signed in")
	}
}

func TestEachRoleIsOfferedThePagesThatWorkForIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	theirs := must(r.api.CreateTenant(r.admin, &sandqv1.CreateTenantRequest{Name: "other"}))(t).AdminKey.Secret
	for key, want := range map[string]string{
		r.newKey("s", sandqv1.Role_SUBMITTER).Secret: "executions batches try",
		r.newKey("p", sandqv1.Role_APPROVER).Secret:  "overview approvals executions batches",
		r.newKey("u", sandqv1.Role_AUDITOR).Secret:   "overview executions batches audit",
		r.newKey("a", sandqv1.Role_ADMIN).Secret:     "overview executions batches workers",
		theirs:                                       "overview approvals executions batches audit try",
	} {
		b := r.signIn(key)
		home := b.get("batches").body
		for page := range strings.FieldsSeq("overview approvals executions batches audit workers try") {
			offered := strings.Contains(want, page)
			require.Equal(t, offered, strings.Contains(home, `href="/console/`+page+`"`), "%s of %s", page, want)
			require.Equal(t, map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[offered], b.get(page).status, "%s of %s", page, want)
		}
	}
	id := r.submit(python("1"))
	stranger := r.signIn(theirs)
	for _, page := range []string{"", "/receipt", "/parts/code", "/parts/code/download"} {
		require.Equal(t, http.StatusNotFound, stranger.get("executions/"+id+page).status, page)
	}
}

func TestWatchingPutsOneReadOnRecordAndRefreshingNone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.batch(true, many(1)...)
	id, b := r.submit(python("1")), r.signIn(r.newKey("ann", sandqv1.Role_AUDITOR, sandqv1.Role_ADMIN).Secret)
	const reads = "audit_entries WHERE type LIKE '%.read'"
	before := r.count(reads)
	for _, page := range []string{"overview", "batches", "workers"} {
		require.Contains(t, b.get(page).body, "data-refresh")
	}
	require.Equal(t, before, r.count(reads))

	response := b.send(console.Root+"executions/"+id+"/live", nil)
	defer response.Body.Close()
	r.finish(id, printed("<b>\u202e\n"))
	events := string(must(io.ReadAll(response.Body))(t))
	require.Contains(t, events, `\u003cb\u003e\\u202e\n`)
	require.Contains(t, events, "event: end")
	require.Equal(t, before+1, r.count(reads))
}

func TestAFilterIsExportedAsShownOrRefusedInWords(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	jobs := many(1001)
	for i := range jobs {
		jobs[i] = &sandqv1.Job{Language: "python", Code: "1", EndUser: "=1+1", Labels: map[string]string{"a": "b=c"}}
	}
	r.batch(true, jobs...)
	r.submit(python("1"))
	b := r.signIn(r.secret)
	rows := must(csv.NewReader(strings.NewReader(b.get("executions/export?format=csv&label=a%3Db%3Dc&page=ignored").body)).ReadAll())(t)
	require.Len(t, rows, 1+len(jobs))
	require.Contains(t, rows[1], "'=1+1")

	for query, words := range map[string]string{
		"state=x": "not a state", "from=soon": "not a time", "label=a": "name=value", "label=a%3D1&label=a%3D2": "twice",
		"end_user=%ff": "UTF-8", "end_user=%00": "end_user", "language=cobol": "cobol",
	} {
		for _, page := range []string{"executions?", "audit?", "executions/export?format=csv&", "audit/export?format=csv&"} {
			refusal := b.get(page + query)
			require.Equal(t, http.StatusBadRequest, refusal.status, page+query)
			require.Contains(t, refusal.body, words)
		}
	}
}

func TestAnApproverIsToldOfWhatThePageLeavesOut(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	code := strings.Repeat("x = 1\n", 5000) + "last_line()\n"
	page := "executions/" + r.submit(&sandqv1.Job{
		Language: "python", Code: code, RequireApproval: true, Files: []*sandqv1.InputFile{{Path: "a\".html", Data: []byte("\x00<script>")}},
	})
	b := r.signIn(r.newKey("pat", sandqv1.Role_APPROVER).Secret)
	require.Regexp(t, `(?s)does not show all that will run.*#code.*#file0`, b.get(page).body)
	require.Contains(t, b.get(page+"/parts/code?end").body, "last_line")
	require.Contains(t, b.get(page+"/parts/file0").body, `<mark>\x00</mark>&lt;script&gt;`)
	require.Equal(t, code, b.get(page+"/parts/code/download").body)
	file := b.get(page + "/parts/file0/download")
	require.Equal(t, "application/octet-stream", file.header.Get("Content-Type"))
	require.Equal(t, `attachment; filename="a\".html"`, file.header.Get("Content-Disposition"))
}
