package runner_test

import (
	"bytes"
	"image/png"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// withoutCarets leaves out what differs from one Python to the next.
func withoutCarets(raised *sandqv1.Exception) string {
	return regexp.MustCompile(`(?m)^ *[~^]+\n`).ReplaceAllString(raised.GetTraceback(), "")
}

func TestAnExceptionShowsTheCallsOwnLinesOnly(t *testing.T) {
	t.Parallel()
	s := open(t)
	s.value("def f(d):\n    return d['k']")
	a := s.call(python("print('before')\ntry: f({})\nexcept KeyError as e:\n    raise ValueError('no k') from e"))
	assert.Equal(t, sandqv1.State_FAILED, a.GetState())
	assert.Equal(t, ending{1, "before\n", ""}, endingOf(a.Outcome))
	assert.Equal(t, `Traceback (most recent call last):
  File "<call 2>", line 2, in <module>
    try: f({})
  File "<call 1>", line 2, in f
    return d['k']
KeyError: 'k'

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "<call 2>", line 4, in <module>
    raise ValueError('no k') from e
ValueError: no k
`, withoutCarets(a.shown.GetError()))

	for code, want := range map[string]struct {
		name, message string
		line, status  int32
	}{
		"\nf({})":                    {"KeyError", "'k'", 2, 1},
		"ran = 1\n1 +* 2":            {"SyntaxError", "invalid syntax", 2, 1},
		"ran = 1\n(yield)":           {"SyntaxError", "outside function", 2, 1},
		"%matplotlib inline":         {"SyntaxError", "not IPython", 1, 1},
		"import nowhere":             {"ModuleNotFoundError", "nowhere", 1, 1},
		"import sys; sys.exit(3)":    {"SystemExit", "3", 1, 3},
		"import sys; sys.exit('no')": {"SystemExit", "no", 1, 1},
		"input()":                    {"EOFError", "", 1, 1},
		"def r(): r()\nr()":          {"RecursionError", "", 1, 1},
		"raise OSError('x' * 10**7)": {"OSError", "characters left out", 1, 1},
		"import asyncio\nawait asyncio.sleep(0)\n1 / 0":                    {"ZeroDivisionError", "", 3, 1},
		"raise type('E', (Exception,), {'__str__': None})":                 {"E", "", 1, 1},
		"class B:\n  def __repr__(self): raise OSError(1)\ndisplay([B()])": {"OSError", "1", 2, 1},
	} {
		a := s.call(python(code))
		raised := a.shown.GetError()
		assert.Equal(t, []any{want.name, want.line, want.status}, []any{raised.GetName(), raised.GetLine(), a.GetExitCode()}, code)
		assert.Contains(t, raised.GetMessage(), want.message, code)
		assert.NotRegexp(t, "sandq|asyncio/|main.py", raised.GetTraceback(), code)
		assert.Empty(t, a.stderr, code)
	}
	assert.Equal(t, "False", s.value("'ran' in dir()"))
}

func TestEachCallHasItsOwnStreams(t *testing.T) {
	t.Parallel()
	warmAndCold(t, func(t *testing.T, start option) {
		s := open(t, start, env("GREETING=hello"))
		const code = "import ctypes, os, sys\nprint(input()); os.system('echo child'); print('e', end='', file=sys.stderr); ctypes.CDLL(None).printf(b'C');"
		assert.Equal(t, ending{0, "one\nchild\nC", "e"}, endingOf(s.call(python(code, stdin("one\nunread\n"))).Outcome))
		assert.Equal(t, "'two'", s.value("sys.stdin.read()", stdin("two")))
		s.value("os.mkdir('d'); os.chdir('d'); os.environ['WHO'] = 'you'")
		shell := s.call(bash("echo $GREETING $WHO $PWD; cat; ls /proc/$$/fd | grep -c ...; echo e >&2; exit 4", stdin("three\n")))
		assert.Equal(t, ending{4, "hello you /job/d\nthree\n0\n", "e\n"}, endingOf(shell.Outcome))
		assert.Equal(t, "long\n", s.ok(bash(strings.Repeat("#", 200<<10)+"\necho long")).stdout)
		assert.EqualValues(t, 15, s.call(bash("kill 0")).GetSignal())
		s.ok(bash("mkfifo in; (cat in; echo >in) &"))
		assert.Equal(t, "late\n", s.ok(bash("echo late >in; read <in")).stdout)
	})
}

func TestAStreamThatACallClosesIsOpenForTheNext(t *testing.T) {
	t.Parallel()
	s := open(t)
	for _, code := range []string{
		"import io, sys; sys.stdout = io.TextIOWrapper(sys.stdout.buffer)", "sys.stderr.close()",
		"sys.stdout = open(1, 'w')", "sys.stdin = open(0)", "import os; os.close(2)",
	} {
		s.value(code)
		s.value(code)
		assert.Equal(t, ending{0, "in\n", "e\n"}, endingOf(s.call(python("print(input()); print('e', file=sys.stderr)", stdin("in"))).Outcome), code)
		assert.Equal(t, ending{0, "o\n", "e\n"}, endingOf(s.call(bash("echo o; echo e >&2")).Outcome), code)
	}
}

func filesOf(a answer) map[string]string {
	files := map[string]string{}
	for _, f := range a.GetFiles() {
		files[f.GetPath()] = text(f.GetContent())
	}
	return files
}

func TestACallReturnsTheFilesThatItChanged(t *testing.T) {
	t.Parallel()
	type files = map[string]string
	s := open(t, file("main.py", "mine"), file("ast.py", "raise OSError"), cold)
	assert.Equal(t, files{"d/b": "minein"}, filesOf(s.ok(bash("cat main.py d/a >d/b", file("d/a", "in")))))
	assert.Empty(t, filesOf(s.ok(bash("cat d/b", file("d/a", "again")))))
	assert.Equal(t, files{"d/a": "again", "d/b": "minein"}, filesOf(s.ok(python("", outputs("d/*")))))
	// Several of these fall within one tick of the clock for files.
	for digit := range strings.SplitSeq("0123456789", "") {
		assert.Equal(t, files{"n": digit}, filesOf(s.ok(python("open('n', 'w').write('"+digit+"')"))))
	}
}

func TestACallsFilesNeverFollowTheSessionsLinks(t *testing.T) {
	t.Parallel()
	s := open(t, limits(&sandqv1.Limits{DiskMb: 1}))
	assert.Empty(t, filesOf(s.ok(bash("echo old >/tmp/f; ln -s /tmp/f link; ln -s /tmp folder; mkdir full; mkfifo pipe"))))
	assert.Equal(t, "old\nnewnew", s.ok(bash("cat /tmp/f link pipe", file("link", "new"), file("pipe", "new"))).stdout)
	for path, why := range map[string]string{"folder/f": "in its way", "full": "in its way", "link/f": "in its way", "large": "folders are full"} {
		refused := s.call(bash("echo ran", file(path, strings.Repeat("x", 2<<20))))
		assert.Equal(t, sandqv1.State_REJECTED, refused.GetState(), path)
		assert.Contains(t, refused.GetMessage(), why, path)
	}
	assert.Equal(t, "old\nfolder\nfull\nlink\npipe\n", s.ok(bash("cat /tmp/f; ls")).stdout)
	filled := s.call(python("open('big', 'wb').write(bytes(2 << 20))"))
	assert.Equal(t, sandqv1.Limit_DISK, filled.GetLimitHit())
	assert.Equal(t, "OSError", filled.shown.GetError().GetName())
}

// forms names what each display has beside its text.
func forms(t *testing.T, a answer) string {
	t.Helper()
	var names []string
	for _, display := range a.shown.GetDisplays() {
		assert.NotEmpty(t, display.GetText())
		name := "text"
		if display.GetHtml() != "" {
			name = "html"
		}
		if len(display.GetPng()) > 0 {
			name = "png"
			_, err := png.Decode(bytes.NewReader(display.GetPng()))
			require.NoError(t, err)
		}
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

const smallPlots = "import matplotlib.pyplot as plt\nplt.rcParams.update({'figure.dpi': 20, 'xtick.labelbottom': False, 'ytick.labelleft': False})\n"

func TestRichValuesComeBackInTheirForms(t *testing.T) {
	t.Parallel()
	s := open(t)
	assert.Equal(t, "plot", s.ok(python(smallPlots+"import pandas as pd, PIL.Image, unittest.mock")).GetWarmProfile())
	for code, want := range map[string]string{
		"plt.plot([1, 2]); plt.show(); plt.plot([2, 1]); plt.show()": "png png",
		"plt.plot([1, 2])":                                  "png",
		"figure, axes = plt.subplots()\nfigure":             "png",
		"plt.gcf()  ;":                                      "",
		"pd.DataFrame({'a': [1]})":                          "html",
		"pd.DataFrame":                                      "",
		"unittest.mock.Mock()":                              "",
		"display(1, PIL.Image.new('CMYK', (9, 9)))":         "text png",
		"type('H', (), {'_repr_html_': lambda _: '<b>'})()": "html",
		"type('H', (), {'_repr_html_': lambda _: 1 / 0})()": "",
		"type('H', (), {'_repr_mimebundle_': lambda _, **k: {'text/html': '<b>'}})()": "html",
		"type('P', (), {'_repr_png_': lambda _: b'<svg>'})()":                         "text",
	} {
		assert.Equal(t, want, forms(t, s.ok(python(code))), code)
	}
	assert.Equal(t, "png", forms(t, s.ok(python("figure.show(); figure.show()"))))
	assert.Equal(t, "png", forms(t, s.call(python("plt.plot([1]); 1 / 0"))))
	assert.Contains(t, s.value("pd.DataFrame({f'a_long_name_{n}': [n] for n in range(12)})"), "a_long_name_6")

	many := s.ok(python("for n in range(10_000): display(n)\n'x' * 10**7"))
	assert.Len(t, many.shown.GetDisplays(), 64)
	assert.Contains(t, many.GetMessage(), "some displays were left out")
	assert.InDelta(t, 64<<10, len(many.shown.GetValue()), 99)
	large := s.ok(python("display(*[type('H', (), {'_repr_html_': lambda _: 'x' * 5_000_000})()] * 2)"))
	assert.Equal(t, "html text", forms(t, large))
	assert.Contains(t, large.GetMessage(), "some displays were left out")
}

func TestAJobReturnsEachFigureThatItShowsOnce(t *testing.T) {
	t.Parallel()
	const code = "import matplotlib; matplotlib.use('Agg')\n" + smallPlots + `
plt.plot([1, 2]); plt.show()
plt.figure(); plt.bar([1], [2]); plt.show(); plt.savefig('/dev/null', format='png'); plt.show()
plt.figure(); plt.title('$\\broken$'); plt.show()
plt.figure(); plt.plot([3])
print(plt.get_fignums())`
	warmAndCold(t, func(t *testing.T, start option) {
		outcome := run(t, python(code, start))
		assert.Equal(t, ending{0, "[1, 2, 3, 4]\n", ""}, endingOf(outcome))
		assert.Equal(t, "png png", forms(t, answerOf(t, outcome)))
	})
}

func TestInAJobOnlyANewPlotReplacesAShownFigure(t *testing.T) {
	t.Parallel()
	// Each step follows a plot of two lines, and has how many the current axes should then hold.
	const code = smallPlots + `import io, pandas as pd
def saved():
    plt.savefig(png := io.BytesIO())
    return png.getvalue()
for step, lines in {
    "before = saved(); plt.show(); assert saved() == before": 2,
    "plt.show(); plt.xlim(); plt.gcf().gca()": 2,
    "plt.show(); saved(); plt.title('next'); plt.plot([1]); assert plt.gca().get_title()": 1,
    "plt.show(); pd.Series([1]).plot()": 1,
    "plt.show(); plt.gca().plot([1]); plt.title('same')": 3,
    "plt.show(block=False); plt.plot([1])": 3,
    "plt.pause(0.001); plt.gcf().show(); plt.plot([1])": 3,
}.items():
    plt.close("all"); plt.plot([[1, 2]]); exec(step)
    assert (len(plt.gca().lines), plt.get_fignums()) == (lines, [1]), step`
	assert.Equal(t, ending{}, endingOf(run(t, python(code))))
}

func TestWhatAJobPutsInPlaceOfItsFiguresIsHarmless(t *testing.T) {
	t.Parallel()
	for _, code := range []string{
		"os.symlink('/etc/passwd', p)", "os.mkfifo(p)", "os.mkdir(p)", "open(p, 'w').truncate(1 << 40)", "open(p, 'w').write('{\"display\": 1}\\n' * 9999)",
	} {
		outcome := run(t, python("import os; p = os.path.expanduser('~/.sandq-shown')\n"+code))
		assert.Equal(t, sandqv1.State_SUCCEEDED, outcome.GetState(), code)
		assert.Nil(t, outcome.GetShown(), code)
	}
}
