//go:build linux

package test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// A browser is a headless Chromium. The test fails if a page logs anything, as it does when it breaks
// its security policy or its script throws.
type browser struct {
	t         *testing.T
	ctx       context.Context
	downloads string
}

func newBrowser(t *testing.T) browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	require.NoError(t, err, "scripts/install chromium")
	downloads := t.TempDir()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.WindowSize(1280, 900), chromedp.WSURLReadTimeout(patience), chromedp.StartTimeout(patience),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		// It can then reach the server and nothing else.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	b := browser{t, ctx, downloads}

	var listening sync.WaitGroup
	t.Cleanup(listening.Wait)
	t.Cleanup(cancel)
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err == nil && message.Source != "recommendation" {
				t.Errorf("%s logged %s", message.URL, message)
			}
		}
	})
	_, err = chromedp.CallBrowser(ctx, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads})
	require.NoError(t, err)
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// load takes steps that lead to another page.
func (b browser) load(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	require.NoError(b.t, err)
}

// button finds a link or a button by its words.
func button(words string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.Search(fmt.Sprintf(`(//a|//button)[normalize-space()=%q]`, words)))
}

func typeIn(field, text string) chromedp.Action[chromedp.Void] {
	return chromedp.SendKeys(chromedp.CSS("[name="+field+"]"), text)
}

func (b browser) evaluate(script string) (string, error) {
	return chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
}

func textOf(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent).join("\n")`, selector)
}

// text is that of all the elements that match.
func (b browser) text(selector string) string {
	b.t.Helper()
	text, err := b.evaluate(textOf(selector))
	require.NoError(b.t, err)
	return text
}

// await outlasts a page that reloads itself.
func (b browser) await(selector, want string) {
	b.t.Helper()
	require.Eventually(b.t, func() bool {
		text, err := b.evaluate(textOf(selector))
		return err == nil && strings.Contains(text, want)
	}, patience, 50*time.Millisecond, "%s never had %q", selector, want)
}

// download clicks a link, and gives the path of the file that is saved.
func (b browser) download(click chromedp.Action[chromedp.Void], name string) string {
	b.t.Helper()
	b.do(click)
	path := filepath.Join(b.downloads, name)
	require.Eventually(b.t, func() bool {
		saved, err := os.Stat(path)
		return err == nil && saved.Size() > 0
	}, patience, 20*time.Millisecond, name)
	return path
}
