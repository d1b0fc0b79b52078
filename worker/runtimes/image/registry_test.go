package image

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/worker/runtimes/image/imagetest"
)

var someDigest = "sha256:" + strings.Repeat("0", 64)

// indexOf has an image for each platform, whose file p names that platform.
func indexOf(t *testing.T, platforms ...string) v1.ImageIndex {
	t.Helper()
	var index v1.ImageIndex = empty.Index
	for _, text := range platforms {
		platform, err := v1.ParsePlatform(text)
		require.NoError(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: imagetest.Build(t, nil, parse("p="+text)), Descriptor: v1.Descriptor{Platform: platform},
		})
	}
	return index
}

// intercept lets handle answer for the registry.
func intercept(handle func(w http.ResponseWriter, r *http.Request, registry http.Handler)) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, next) })
	}
}

func TestAPulledImageRunsItsShell(t *testing.T) {
	t.Parallel()
	reference := imagetest.Serve(t, imagetest.Build(t, []string{"A=b"}, imagetest.Programs(t, "/bin/sh"), parse("etc/x=hello")))
	unpacked, err := Unpack(t.Context(), Source{Reference: strings.Replace(reference, "@", ":tag@", 1)}, t.TempDir())
	require.NoError(t, err)
	require.Equal(t, reference[strings.Index(reference, "@")+1:], unpacked.Digest)

	shell := exec.CommandContext(t.Context(), "/bin/sh", "-c", "read x </etc/x; echo $x $A /*/x")
	shell.Env, shell.Dir = unpacked.Env, "/"
	shell.SysProcAttr = &syscall.SysProcAttr{Chroot: unpacked.Root, Cloneflags: syscall.CLONE_NEWUSER}
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Equal(t, "hello b /etc/x\n", string(output))
}

func TestAnIndexGivesThisMachinesImage(t *testing.T) {
	t.Parallel()
	others := []string{"linux/mips", "windows/" + runtime.GOARCH, thisPlatform + "/v9", "unknown/unknown"}
	unpacked, err := Unpack(t.Context(), Source{Reference: imagetest.Serve(t, indexOf(t, append(others, thisPlatform)...))}, t.TempDir())
	require.NoError(t, err)
	require.Equal(t, "p="+thisPlatform, describe(t, unpacked.Root))

	_, err = Unpack(t.Context(), Source{Reference: imagetest.Serve(t, indexOf(t, others...))}, t.TempDir())
	require.ErrorContains(t, err, "nothing for "+thisPlatform+`, only for ["linux/mips"`)
}

func TestAnUnclearSourceIsRefusedWithTheRemedy(t *testing.T) {
	t.Parallel()
	reference := imagetest.Serve(t, imagetest.Build(t, nil))
	repository, _, _ := strings.Cut(reference, "@")
	for want, source := range map[string]Source{
		"crane digest " + repository + ":3": {Reference: repository + ":3"},
		"64 lower-case hex":                 {Reference: repository + "@sha256:../../x"},
		"either a registry reference":       {},
		"carries its own digest":            {Reference: repository, Digest: someDigest},
		"both a username and a password":    {Reference: reference, Username: "u"},
		"takes no username":                 {Tarball: "image.tar", Password: "p"},
		"not a file":                        {Tarball: t.TempDir()},
		"MANIFEST_UNKNOWN":                  {Reference: repository + "@" + someDigest},
	} {
		_, err := Unpack(t.Context(), source, t.TempDir())
		require.ErrorContains(t, err, want)
	}
}

func TestNothingThatARegistryAltersIsAccepted(t *testing.T) {
	t.Parallel()
	built := imagetest.Build(t, []string{"A=b"}, parse("a=1"), parse("b=2"))
	manifest, err := built.Manifest()
	require.NoError(t, err)
	for _, part := range []string{"/manifests/", manifest.Config.Digest.Hex, manifest.Layers[0].Digest.Hex, manifest.Layers[1].Digest.Hex} {
		reference := imagetest.Serve(t, built, intercept(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
			answer := httptest.NewRecorder()
			registry.ServeHTTP(answer, r)
			body := answer.Body.Bytes()
			if strings.Contains(r.URL.Path, part) {
				body[4] ^= 1 // In a layer this is gzip's time stamp, which only the digest covers.
			}
			_, _ = w.Write(body)
		}))
		_, err := Unpack(t.Context(), Source{Reference: reference}, t.TempDir())
		require.Error(t, err, part)
		require.Regexp(t, "does not match requested digest|error verifying sha256", err.Error())
	}
}

func TestAConfigThatDoesNotFitIsRefused(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*v1.ConfigFile){
		"the image's config says": func(c *v1.ConfigFile) { c.RootFS.DiffIDs[0].Hex = strings.Repeat("0", 64) },
		"its config lists 0":      func(c *v1.ConfigFile) { c.RootFS.DiffIDs = nil },
		`it is for "linux/mips"`:  func(c *v1.ConfigFile) { c.Architecture = "mips" },
	} {
		_, err := Unpack(t.Context(), pin(t, saved(t, change).Tar(t)), t.TempDir())
		require.ErrorContains(t, err, want)
	}
}

func TestAPrivateRegistryGetsOnlyTheSourcesPassword(t *testing.T) {
	reference := imagetest.Serve(t, imagetest.Build(t, nil, parse("a=1")), intercept(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		if user, password, _ := r.BasicAuth(); user != "u" || password != "right" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		registry.ServeHTTP(w, r)
	}))
	// Docker's tools would find this login, and use it.
	host, _, _ := strings.Cut(reference, "/")
	docker := t.TempDir()
	t.Setenv("DOCKER_CONFIG", docker)
	require.NoError(t, os.WriteFile(docker+"/config.json", []byte(`{"auths":{"`+host+`":{"username":"u","password":"right"}}}`), 0o600))
	for _, source := range []Source{{Reference: reference}, {Reference: reference, Username: "u", Password: "mistaken"}} {
		_, err := Unpack(t.Context(), source, t.TempDir())
		require.ErrorContains(t, err, "username and password")
		require.NotContains(t, err.Error(), "mistaken")
	}
	_, err := Unpack(t.Context(), Source{Reference: reference, Username: "u", Password: "right"}, t.TempDir())
	require.NoError(t, err)
}

func TestAPasswordNeverLeavesTheMachineInPlainHTTP(t *testing.T) {
	t.Parallel()
	// This transport opens no socket: it answers any URL from an empty folder.
	guarded := confidential{http.NewFileTransport(http.Dir(t.TempDir()))}
	for url, allowed := range map[string]bool{"http://registry.invalid/": false, "https://registry.invalid/": true, "http://[::1]:1/": true} {
		response, err := guarded.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
		require.Equal(t, allowed, err == nil, url)
		if err == nil {
			require.NoError(t, response.Body.Close())
		}
	}
}
