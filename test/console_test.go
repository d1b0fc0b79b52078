//go:build linux

package test

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// hostile would become an element, were it taken for markup anywhere. It has no "/", so it can name a file.
const hostile = `"'><img id=planted src=x onerror=alert(1)>{{.}}`

func (b browser) signIn(u user) {
	b.t.Helper()
	b.load(typeIn("key", u.key+"\r"))
}

// requireInert looks for what hostile makes, for a field without a name, and for a page too wide for a phone.
func (b browser) requireInert() {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(390, 800))
	faults, err := b.evaluate(`[
		...document.querySelectorAll("#planted"),
		...[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].filter(e => !e.labels.length && !e.ariaLabel),
		...document.documentElement.scrollWidth > 390 ? [document.querySelector("h1")] : [],
	].map(e => e.outerHTML)`)
	require.NoError(b.t, err)
	require.Empty(b.t, faults)
	b.do(chromedp.EmulateViewport(1280, 900))
}

func TestAJobGoesThroughTheConsoleFromApprovalToAudit(t *testing.T) {
	t.Parallel()
	admin := newTenant(t)
	agent, approver, auditor := admin.colleague("agent", sandqv1.Role_SUBMITTER), admin.colleague("pat", sandqv1.Role_APPROVER), admin.colleague("ann", sandqv1.Role_AUDITOR)
	admin.write("policy.yaml", "rules: [{imports: [shutil], action: approve}]")
	admin.sandq("policy", "set", admin.home+"/policy.yaml")
	submit := func(code string) string {
		execution, err := agent.Submit(t.Context(), &sandqv1.Job{
			Language: "python", Code: code, Stdin: "in" + hostile, Args: []string{"arg" + hostile}, Env: map[string]string{"E": hostile},
			Files: []*sandqv1.InputFile{{Path: "file" + hostile, Text: "text" + hostile}}, Volumes: []*sandqv1.VolumeMount{{Name: fmt.Sprint("v", len(code))}},
			Labels: map[string]string{"label" + hostile: hostile}, EndUser: hostile, Limits: &sandqv1.Limits{WallSeconds: patience.Seconds(), MemoryMb: 64},
		})
		require.NoError(t, err)
		require.Equal(t, sandqv1.State_AWAITING_APPROVAL, execution.State)
		return execution.Id
	}
	denied := submit("import shutil")
	approved := submit("# \u202e" + hostile + `
import shutil
said = input()
print(said)
open("page.html", "w").write(said)
open("dot.gif", "wb").write(b"GIF89a\1\0\1\0\x80\0\0\0\0\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;")
`)
	b := newBrowser(t)

	b.load(chromedp.Navigate(admin.url))
	b.requireInert()
	b.signIn(approver)
	b.do(chromedp.KeyEvent("\t"))
	require.Equal(t, "Skip to content", b.text(":focus"))
	b.load(button("Approvals"))
	b.requireInert()
	b.load(button(approved[28:]))
	b.requireInert()
	require.Equal(t, "import shutil", b.text(".line.found"))
	require.Contains(t, b.text(".found + .finding"), "shutil")
	require.Equal(t, `\u202e`, b.text("#code mark"))
	for _, field := range []string{"in", "arg", "E=", "file", "text", "label", `\u202e`} {
		require.Contains(t, b.text("main"), field+hostile)
	}
	require.Contains(t, b.text(".reaches"), "(writable)")
	b.load(typeIn("reason", "fine"+hostile), button("Approve and run"))
	b.await("#stdout", "in"+hostile)
	b.await(".timeline", "Approved by pat")
	b.load(button("Back to approvals"))
	b.load(button("Review"))
	b.load(typeIn("reason", "no"+hostile), button("Deny"))
	b.requireInert()
	refused, err := agent.Get(t.Context(), denied)
	require.NoError(t, err)
	require.Equal(t, sandqv1.State_REJECTED, refused.State)
	require.Equal(t, "no"+hostile, refused.Approval.Reason)
	b.load(button("Sign out"))

	b.load(chromedp.Navigate(admin.url + "/console/audit"))
	b.signIn(auditor)
	b.load(typeIn("end_user", hostile), typeIn("code", "\\1\\0;\r"))
	b.requireInert()
	require.Contains(t, b.text(".notice"), "The trail is sealed")
	require.Contains(t, b.text(".entries"), "execution.approved")
	require.NotContains(t, b.text(".entries"), denied)
	exported, err := os.ReadFile(b.download(button("JSONL"), "audit.jsonl"))
	require.NoError(t, err)
	require.Equal(t, strings.Count(b.text(".entries pre"), `"index"`), strings.Count(string(exported), "\n"))
	bundle := b.download(button("Signed bundle"), "audit.bundle.jsonl")
	b.load(button(approved[28:]))
	b.requireInert()
	require.Contains(t, b.text(".notice"), "fine"+hostile)
	require.Regexp(t, `(?s)Accepted by agent.*Held.*Approved by pat.*Assigned attempt 1.*Succeeded.*Read by.* pat`, b.text(".timeline li"))
	width, err := b.evaluate(`document.querySelector(".picture img").naturalWidth`)
	require.NoError(t, err)
	require.Equal(t, "1", width)
	require.FileExists(t, b.download(chromedp.Click(chromedp.Search(`//header[h2="page.html"]/a`)), "page.html"))
	receipt := b.download(button("Download receipt"), "receipt-"+approved+".jsonl")
	for _, file := range []string{bundle, receipt} {
		auditor.sandq("audit", "verify", file, "--key", strings.TrimSpace(auditor.sandq("audit", "public-key")))
	}
	for _, page := range []string{"Executions", "Batches", "Overview"} {
		b.load(button(page))
		b.requireInert()
	}
	require.Regexp(t, `Succeeded 1 50.0%\nRejected 1 50.0%`, b.text(".outcomes li"))
	b.load(button("Sign out"))

	b.signIn(agent)
	b.load(button("Try a snippet"))
	b.load(chromedp.SetValue(chromedp.CSS("[name=code]"), "import time\nprint(input())\ntime.sleep(1000)"), typeIn("stdin", hostile), button("Run"))
	b.await(".live", hostile)
	b.requireInert()
	b.load(button("Details"))
	b.await(".live", hostile)
	b.load(button("Cancel it"))
	b.await("#state", "Cancelled")
}

func TestDevPrintsALinkThatSignsIn(t *testing.T) {
	t.Parallel()
	dev := newShell(t).startDev()
	link := regexp.MustCompile(`http://\S+/console/\S+`).FindString(dev.stdout.String())
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	response, err := (&http.Client{Jar: jar}).Get(link)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, "/console/overview", response.Request.URL.Path)
}
