package cgroup

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/moby/sys/mountinfo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOwnGroupIsFoundInEveryLayout(t *testing.T) {
	v1 := func(controllers, root string) *mountinfo.Info {
		return &mountinfo.Info{FSType: "cgroup", VFSOptions: "rw," + controllers, Root: root, Mountpoint: "/c/" + controllers}
	}
	v2 := &mountinfo.Info{FSType: "cgroup2", VFSOptions: "rw,nsdelegate", Root: "/", Mountpoint: "/c"}
	for name, c := range map[string]struct {
		memberships string
		mounts      []*mountinfo.Info
		want        []string
	}{
		"v2":                    {"0::/a:b.scope\n", []*mountinfo.Info{v2}, []string{"/c/a:b.scope"}},
		"v2 beside another":     {"0::/a/sandq.residents\n", []*mountinfo.Info{v2}, []string{"/c/a"}},
		"v2 with a named v1":    {"1:name=systemd:/x\n0::/\n", []*mountinfo.Info{v1("name=systemd", "/"), v2}, []string{"/c"}},
		"hybrid":                {"4:freezer:/\n3:pids:/p\n2:cpu,cpuacct:/\n1:memory:/m\n0::/u\n", []*mountinfo.Info{v2, v1("cpuset", "/"), v1("cpu,cpuacct", "/"), v1("memory", "/"), v1("pids", "/"), v1("freezer", "/")}, []string{"/c/cpu,cpuacct", "/c/freezer", "/c/memory/m", "/c/pids/p"}},
		"v1 inside a container": {"1:cpu,cpuacct,freezer,memory,pids:/box/1\n", []*mountinfo.Info{v1("cpu,cpuacct,freezer,memory,pids", "/box/1")}, []string{"/c/cpu,cpuacct,freezer,memory,pids"}},
	} {
		found, err := locate(c.memberships, c.mounts)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, found.dirs(), name)
	}
	_, err := locate("1:memory:/\n", []*mountinfo.Info{v1("memory", "/")})
	assert.ErrorContains(t, err, "cgroup pids is not mounted")
}

func TestTreeOfACrashedWorkerIsRemovedAndALiveOneKept(t *testing.T) {
	live, err := NewTree()
	require.NoError(t, err)
	crashed, err := NewTree()
	require.NoError(t, err)
	group, err := crashed.NewGroup(true)
	require.NoError(t, err)
	if !crashed.Unified() { // There a job that was frozen at the crash outlives SIGKILL.
		job := exec.Command("sleep", "100")
		require.NoError(t, job.Start())
		for _, dir := range group.place.dirs() {
			require.NoError(t, write(dir, "cgroup.procs", strconv.Itoa(job.Process.Pid)))
		}
		require.NoError(t, write(group.place.freezer, freezerV1.control, freezerV1.on))
		require.NoError(t, job.Process.Kill())
		go func() { _ = job.Wait() }()
	}
	require.NoError(t, unlock(crashed.locks))

	next, err := NewTree()
	require.NoError(t, err)
	for i, dir := range crashed.root.dirs() {
		assert.NoDirExists(t, dir)
		assert.DirExists(t, live.root.dirs()[i])
	}
	require.NoError(t, next.Close())
	require.NoError(t, live.Close())
}
