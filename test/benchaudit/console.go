//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strconv"
	"strings"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Each page has to hold a text that shows it to be the one meant.
var pages = []struct{ path, holds string }{
	{"overview", "<dd>$jobs</dd>"},
	{"overview?period=30d", "<dd>$jobs</dd>"},
	{"executions", "Older"},
	{"executions?state=FAILED", "Failed</span>"},
	{"executions?state=LOST", "No execution matches"},
	{"executions?state=RUNNING", "No execution matches"},
	{"executions?language=bash", "Older"},
	{"executions?language=rust", "No execution matches"},
	{"executions?principal=" + principalOf(0), "Older"},
	{"executions?end_user=user-1", "user-1"},
	{"executions?label=run=$id", "No execution matches"},
	{"executions?label=run=$run", "Older"},
	{"executions?language=bash&state=FAILED", `class="panel empty"`},
	{"executions/$id", "Assigned"},
	{"approvals", "Nothing is waiting"},
	{"audit", "Older"},
	{"audit?state=FAILED", "Older"},
	{"audit?execution=$id", "execution.finished"},
	{"batches", "Done"},
	{"workers", "Up</span>"},
}

func (b *bench) console(ctx context.Context) error {
	picked, err := b.pick(ctx)
	if err != nil {
		return err
	}
	browser, err := b.signIn(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\n%-42s %8s %8s  (target: 200 ms)\n", "A page of the console, in ms", "median", "p95")
	for _, page := range pages {
		err := timeEach(page.path, picked, func(s sample) error {
			html, err := read(browser.Get(b.URL + "/console/" + strings.NewReplacer("$id", s.id, "$run", s.Labels["run"]).Replace(page.path)))
			want := strings.Replace(page.holds, "$jobs", strconv.Itoa(*jobs), 1)
			if err == nil && !strings.Contains(strings.ReplaceAll(html, ",", ""), want) {
				err = fmt.Errorf("the page lacks %q", want)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) signIn(ctx context.Context) (*http.Client, error) {
	key, keyErr := b.API().CreateKey(ctx, &sandqv1.CreateKeyRequest{Principal: "admin"})
	jar, jarErr := cookiejar.New(nil)
	browser, address := &http.Client{Jar: jar}, b.URL+"/console/sign-in"
	form, err := read(browser.Get(address))
	if err := errors.Join(keyErr, jarErr, err); err != nil {
		return nil, err
	}
	_, rest, _ := strings.Cut(form, `name="csrf" value="`)
	csrf, _, _ := strings.Cut(rest, `"`)
	_, err = read(browser.PostForm(address, url.Values{"csrf": {csrf}, "key": {key.GetSecret()}}))
	return browser, err
}

func read(response *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	html, err := io.ReadAll(response.Body)
	return string(html), err
}
