package runtimes

import "github.com/sandq-dev/sandq/worker/sandbox"

const (
	// sessionImport leaves the job's folder off the path meanwhile, so that no file there stands in
	// for a module that the session needs. It is also a paragraph of a profile.
	sessionImport = `sys = __import__("sys")
path, sys.path[:] = sys.path[:], ["` + ownFolder + `", *(entry for entry in sys.path if entry not in ("", "/job"))]
import sandq_session
sys.path[:] = path
`
	sessionProgram = "import sandq_session\nsandq_session.serve()\n"
)

// SessionOptions make a Python that starts cold a session's interpreter: see sandq_session.py.
var SessionOptions = []string{"-c", sessionImport + sessionProgram}

// ChooseForSession is Choose for an interpreter whose code is yet to come. That gets all that a job
// which plots would, since a few milliseconds to fork are nothing beside a first import of pandas.
// But one that can install packages may get another numpy, which a preloaded pandas would not use.
func (w *Warm) ChooseForSession(session Traits, installs bool) (Profile, *sandbox.Forker) {
	if session.Source = Plot.source(); installs {
		session.Source = Wide.source()
	}
	return w.choose(session, w.sessions)
}
