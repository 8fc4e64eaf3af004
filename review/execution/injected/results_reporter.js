// Runs in the sandbox as a `node --test` reporter, and writes each test result as a JSON line.
const TEST_BODY_FAILURE_TYPES = ["testCodeFailure", "subtestsFailed"];

/** Node reports a file that has no tests, or that fails to load, as a test with the file's name. */
function isFileEvent(data) {
  return data.nesting === 0 && /\.[cm]?[jt]sx?$/.test(data.name) && (data.file ?? data.name).endsWith(data.name);
}

function getOutcome(data, isTest) {
  const { error } = data.details;
  if (data.skip || data.todo) return "skipped";
  if (!error) return "passed";
  return isTest && TEST_BODY_FAILURE_TYPES.includes(error.failureType) ? "failed" : "error";
}

module.exports = async function* reportResults(events) {
  const ancestorTitles = [];
  for await (const { type, data } of events) {
    if (type === "test:start") ancestorTitles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const isTest = !isFileEvent(data) && data.details.type !== "suite";
    const { error } = data.details;
    // A file or suite is reported only if it has an error of its own.
    if (!isTest && (!error || error.failureType === "subtestsFailed")) continue;
    const name = [...ancestorTitles.slice(0, data.nesting), data.name].join(" > ");
    yield `${JSON.stringify({ name, outcome: getOutcome(data, isTest), message: String(error?.message ?? "") })}\n`;
  }
};
