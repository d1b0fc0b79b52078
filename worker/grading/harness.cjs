const fs = require("node:fs");
const { inspect } = require("node:util");
const { promiseHooks } = require("node:v8");

/**
 * Proves it if the tests end. They follow lastLine, between two calls of the global named mark.
 * @param {string} mark
 * @param {number} lastLine
 * @param {string} proof
 */
exports.watch = (mark, lastLine, proof) => {
  const { writeFileSync } = fs;
  // A child process or thread would otherwise look for this file too.
  process.execArgv.splice(process.execArgv.indexOf("--require"), 2);
  fs.unlinkSync(__filename);

  /** @type {Promise<unknown>[]} */
  const started = [];
  let stage = 0;
  let drained = false;
  let thrown = false;
  /** @type {Function} */
  let unhook;

  /** Tells whose code each caller is, innermost first. */
  function callers() {
    const { prepareStackTrace, stackTraceLimit } = Error;
    Object.assign(Error, { prepareStackTrace: (/** @type {Error} */ _, /** @type {unknown} */ sites) => sites, stackTraceLimit: Infinity });
    const sites = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
    return sites.flatMap((site) => {
      const file = site.getFileName()?.replace("file://", "") ?? "";
      if (file === process.argv[1]) return (site.getLineNumber() ?? 0) > lastLine ? "tests" : "solution";
      if (file === __filename || file.startsWith("node:")) return [];
      return site.isEval() || file.startsWith(`${__dirname}/`) ? "solution" : (site.getFunctionName() ?? "other");
    });
  }

  Object.defineProperty(globalThis, mark, {
    value(/** @type {number} */ reached) {
      stage = reached;
      if (reached === 2) return unhook();
      // The promises that stand for the tests' own end: of an async function that they call, or of a "then".
      unhook = promiseHooks.onInit((promise, parent) => {
        const from = started.length < 1000 ? callers().join() : "";
        if (from === (parent !== undefined ? "then,tests" : "tests,tests")) started.push(promise);
      });
    },
  });
  // By itself it only prints, and yet whole data sets are tested with it.
  const { assert } = console;
  console.assert = (holds, ...words) => {
    assert(holds, ...words);
    if (!holds && callers().find((caller) => caller === "tests" || caller === "solution") === "tests") {
      thrown = true;
      process.exitCode = 1;
    }
  };
  // A listener would keep Node from dying of it, and one of the solution's must not hide it.
  const { emit } = process;
  Object.assign(process, {
    emit(/** @type {string} */ event, /** @type {any[]} */ ...args) {
      if (event === "unhandledRejection" && started.includes(args[1])) thrown = true;
      return Reflect.apply(emit, process, [event, ...args]);
    },
  });
  process.on("uncaughtExceptionMonitor", () => (thrown = true));
  process.on("beforeExit", () => (drained = true));
  process.on("exit", (status) => {
    const from = callers();
    const settled = () => started.every((promise) => !/^Promise {\s+<pending>/.test(inspect(promise, { depth: 0 })));
    const ended = from.includes("tests") || (stage === 2 && drained && settled());
    if (status === 0 && ended && !thrown && !from.includes("solution")) writeFileSync(`${__dirname}/${proof}`, "");
  });
};
