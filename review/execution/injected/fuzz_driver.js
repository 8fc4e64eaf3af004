// Runs in the sandbox: calls one exported function with each input, and writes each result as a JSON line.
const { createHash } = require("node:crypto");
const { appendFileSync, readFileSync } = require("node:fs");
const { pathToFileURL } = require("node:url");
const { inspect } = require("node:util");
const { runInNewContext } = require("node:vm");

const MAX_RESULT_LENGTH = 200;
const MAX_GENERATOR_ITEMS = 200;
const MAX_TIMEOUTS = 3;
const TIMEOUT_ERROR = { code: "ERR_SCRIPT_EXECUTION_TIMEOUT" };
const INSPECT_OPTIONS = {
  depth: 8,
  sorted: true,
  breakLength: Infinity,
  compact: true,
  maxArrayLength: null,
  maxStringLength: null,
};
const job = JSON.parse(readFileSync(process.env.EVALS_FUZZ_JOB, "utf8"));

/** Formats `value` without stack traces, whose line numbers change with any edit. */
function formatValue(value) {
  return inspect(value, INSPECT_OPTIONS).replace(/\n\s+at .*/g, "");
}

/** Truncates a long `text`, and appends a hash so that a difference in the omitted part is still detected. */
function truncateResult(text) {
  if (text.length <= MAX_RESULT_LENGTH) return text;
  // The round trip through a Buffer replaces a surrogate pair that the slice has split.
  const prefix = Buffer.from(text.slice(0, MAX_RESULT_LENGTH)).toString();
  return `${prefix}… (${createHash("sha256").update(text).digest("hex").slice(0, 16)})`;
}

/** Returns the first items of `value` if it is a generator, and otherwise `value` itself. */
function consumeGenerator(value) {
  if (value?.[Symbol.toStringTag] !== "Generator") return value;
  const items = [];
  for (const item of value) {
    items.push(item);
    if (items.length === MAX_GENERATOR_ITEMS) break;
  }
  return items;
}

/** Calls `target` with the comma-separated JSON values in `argumentList`. Returns null if the call times out. */
async function observeCall(target, argumentList) {
  const args = JSON.parse(`[${argumentList}]`);
  const argsBefore = formatValue(args);
  let timer;
  try {
    // Only the timeout of a vm script can interrupt a synchronous loop.
    const callTarget = () => consumeGenerator(target(...args));
    const returnValue = runInNewContext("callTarget()", { callTarget }, { timeout: job.timeout_ms });
    const timeout = new Promise((_, reject) => {
      timer = setTimeout(reject, job.timeout_ms, TIMEOUT_ERROR);
    });
    let result = formatValue(await Promise.race([returnValue, timeout]));
    const argsAfter = formatValue(args);
    if (argsAfter !== argsBefore) result += `, leaving ${argsAfter}`;
    return { gave: truncateResult(result) };
  } catch (error) {
    if (error?.code === TIMEOUT_ERROR.code) return null;
    const errorName = error?.constructor?.name;
    return { gave: `throws ${errorName}`, raised: true, wrong_type: errorName === "TypeError" };
  } finally {
    clearTimeout(timer);
  }
}

/** Returns the job's function from `moduleExports`: a named export, a member of the default export, or that export. */
function findTarget(moduleExports) {
  const defaultExport = [moduleExports.default, moduleExports].find(
    (value) => typeof value === "function" && [job.name, "default"].includes(value.name),
  );
  return moduleExports[job.name] ?? moduleExports.default?.[job.name] ?? defaultExport;
}

function writeRow(row) {
  appendFileSync(process.env.EVALS_FUZZ_OUT, `${JSON.stringify(row)}\n`);
}

async function fuzzModule(moduleExports) {
  const target = findTarget(moduleExports);
  if (typeof target !== "function") {
    writeRow({ problem: "it is not exported" });
    return;
  }
  let timeoutCount = 0;
  for (const [inputIndex, [argumentList]] of job.inputs.entries()) {
    const observation = await observeCall(target, argumentList);
    writeRow({ input: inputIndex, ...observation });
    if (observation === null) timeoutCount += 1;
    if (timeoutCount === MAX_TIMEOUTS) return;
  }
}

// Under Jest or Vitest, a generated test loads the module and calls this export.
module.exports = fuzzModule;
if (require.main === module) {
  import(pathToFileURL(job.path)).then(fuzzModule).then(
    () => process.exit(0),
    (error) => {
      console.error(String(error));
      process.exit(1);
    },
  );
}
