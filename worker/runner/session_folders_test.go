package runner_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/saves"
	"github.com/sandq-dev/sandq/worker/saves/savestest"
)

func TestAClosedSessionSavesEvenAFileThatItHadOpen(t *testing.T) {
	t.Parallel()
	warmAndCold(t, func(t *testing.T, start option) {
		var saved savestest.Gateway
		a := hosting(start, volume("v", false), limits(&sandqv1.Limits{DiskMb: 300}))
		a.Gateway = struct {
			*followed
			saves.Gateway
		}{follow(t), &saved}
		s := host(t, a)
		s.value("log = open('/volumes/v/log', 'w'); log.write('buffered')")
		s.value("import threading; threading.Thread(target=threading.Event().wait).start()")
		s.close()
		assert.Equal(t, "it was closed", s.outcome().GetMessage())
		assert.Equal(t, "buffered", saved.File("log"))
	})
}

func TestNothingPassesFromOneSessionToTheNext(t *testing.T) {
	t.Parallel()
	const look = `import numpy, os, random
found = 'kept' in dir(), os.listdir('/tmp'), os.listdir(), len([p for p in os.listdir('/proc') if p.isdigit()])
print(os.readlink('/proc/self/ns/pid')); print(random.random(), numpy.random.rand())
kept = open('/tmp/f', 'w'), open('f', 'w'), os.system('setsid sleep 999 &')
found`
	cells, draws := map[string]bool{}, map[string]bool{}
	for reused := false; !reused; {
		require.Less(t, len(cells), 100, "no cell served again")
		s := open(t)
		a := s.ok(python(look))
		require.Equal(t, "(False, [], [], 1)", a.shown.GetValue())
		words := strings.Fields(a.stdout)
		require.False(t, draws[words[1]] || draws[words[2]], "two sessions drew the same number")
		reused = cells[words[0]]
		cells[words[0]], draws[words[1]], draws[words[2]] = true, true, true
		s.close()
		s.outcome()
	}
}
