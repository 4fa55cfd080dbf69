// While a test is under study, tells the tracer of each reading of a clock, so that it can hold the thread there.
// study.rs writes the study.json that says which tests those are.
'use strict';

// Taken now, before a test can mock them.
const { openSync, writeSync, closeSync, readFileSync, realpathSync, constants } = require('node:fs');
const { isMainThread, getEnvironmentData, setEnvironmentData } = require('node:worker_threads');
const { apply, construct, defineProperty, get, getOwnPropertyDescriptor, getPrototypeOf } = Reflect;
const { stringify } = JSON;

/** @typedef {{ file: string, name: string }} Id */
/** @type {{ root: string, tests: Id[] | null, places: 'all' | { only: string[] }, activities: boolean }} */
const study = JSON.parse(readFileSync(`${__dirname}/study.json`, 'utf8'));
const stacks = require('./study-stacks.cjs').under(study.root);
const marksPath = process.env.HARNESS_MARKS ?? `${__dirname}/marks`;
const only = study.places === 'all' ? undefined : new Set(study.places.only);

const MARK_OFFSET = 0x4841524b;
const WHOLE_COMMAND = '(the command)';
/** Set in what a test starts, which reports activities but no points. */
const HELPER = 'HARNESS_STUDY_HELPER';
const REPORTS_PER_PLACE = only ? 4000 : 3;
/** Finding a reading's place takes about 30 µs, so this bounds what one run of a test pays. */
const READINGS_PER_TEST = only ? 20000 : 2000;
/** How far up the stack a line of the project's own is looked for. */
const PLACE_DEPTH = 8;

/**
 * The tests under study that are running: several, where they are concurrent.
 * @type {Id[]}
 */
let running = [];
let readingsLeft = 0;
/** @type {Map<string, number>} */
const reports = new Map();
let insideHook = false;

/** No descriptor stays open, since a test may count them or close them all. @param {string} place */
function writePoint(place) {
  const fd = openSync(marksPath, constants.O_WRONLY | constants.O_APPEND);
  try {
    writeSync(fd, `P${stringify(['clock', place])}\n`, MARK_OFFSET);
  } finally {
    closeSync(fd);
  }
}

/** The project's line that led to a reading, or else the dependency's line that made it. @param {Function} clock */
function placeOfReading(clock) {
  const sites = stacks.capture(clock, PLACE_DEPTH).filter((site) => stacks.fileOf(site).owner !== 'shim');
  const reader = sites[0] && stacks.fileOf(sites[0]).owner;
  if (reader !== 'project' && reader !== 'dependency') return undefined;
  const site = sites.find((each) => stacks.fileOf(each).owner === 'project') ?? sites[0];
  return `${stacks.fileOf(site).name}:${site.getLineNumber()}`;
}

/** @param {Function} clock The stand-in that the program called. */
function afterReading(clock) {
  if (insideHook) return;
  insideHook = true;
  try {
    readingsLeft--;
    const place = placeOfReading(clock);
    if (!place) return;
    const count = (reports.get(place) ?? 0) + 1;
    reports.set(place, count);
    const wanted = !isHelper && count <= REPORTS_PER_PLACE && (only?.has(place) ?? true);
    if (activities) activities.reading(wanted ? () => writePoint(place) : undefined, count);
    else if (wanted) writePoint(place);
  } catch {
    // The reading goes unreported.
  } finally {
    insideHook = false;
  }
}

/** The stand-ins, so that none is wrapped twice. */
const standIns = new WeakSet();

/** @param {Function} clock @param {unknown} self @param {unknown[]} args */
function readClock(clock, self, args) {
  const value = apply(clock, self, args);
  if (readingsLeft > 0) afterReading(readClock);
  return value;
}

/** A proxy keeps the function's name, its properties and its native look. @param {any} object @param {string} key */
function watchMethod(object, key) {
  while (object && !getOwnPropertyDescriptor(object, key)) object = getPrototypeOf(object);
  const original = object && getOwnPropertyDescriptor(object, key)?.value;
  if (typeof original !== 'function' || standIns.has(original)) return;
  const standIn = new Proxy(original, { apply: readClock });
  standIns.add(standIn);
  defineProperty(object, key, { value: standIn });
}

/** @param {any} global */
function watchDate(global) {
  const original = global.Date;
  // Fake timers have put a class of their own there.
  if (standIns.has(original) || !String(original).includes('[native code]')) return;
  watchMethod(original, 'now');
  const text = String(original);
  /** @type {any} */
  const standIn = new Proxy(original, {
    construct: function read(target, args, newTarget) {
      const value = construct(target, args, newTarget === standIn ? target : newTarget);
      if (readingsLeft > 0 && args.length === 0) afterReading(read);
      return value;
    },
    // Some libraries read a type's name from its text, and a proxy's text has none.
    get: (target, key, self) => (key === 'toString' && self === standIn ? () => text : get(target, key, self)),
  });
  standIns.add(standIn);
  defineProperty(original.prototype, 'constructor', { value: standIn });
  global.Date = standIn;
}

/** @param {Id} id */
function begin(id) {
  running.push(id);
  reports.clear();
  readingsLeft = only?.size === 0 && !activities ? 0 : READINGS_PER_TEST;
  // The first stack is slow to take, and must not fall between two readings.
  if (readingsLeft > 0) placeOfReading(begin);
  setEnvironmentData(__filename, id);
  activities?.begin(id.name === WHOLE_COMMAND ? null : id);
}

/** @param {Id} id */
function end(id) {
  running = running.filter((other) => !isSame(other, id));
  if (running.length > 0) return activities?.begin(running[running.length - 1]);
  readingsLeft = 0;
  setEnvironmentData(__filename, '');
  activities?.end();
}

/** @param {Id} one @param {Id} other */
const isSame = (one, other) => one.name === other.name && one.file === other.file;
/** @param {Id} id */
const covers = (id) => study.tests?.some((test) => isSame(test, id)) ?? true;

/** Whether this process runs a program of the project's that no runner's hook will mark. */
function isPlainScript() {
  const { VITEST, JEST_WORKER_ID, NODE_TEST_CONTEXT } = process.env;
  if (!isMainThread || VITEST || JEST_WORKER_ID || NODE_TEST_CONTEXT || process.execArgv.includes('--test'))
    return false;
  let script = process.argv[1];
  try {
    script = realpathSync(script);
  } catch {
    // Node adds the extension itself.
  }
  return !script || (script.startsWith(`${study.root}/`) && !stacks.startsMarkedTests(script));
}

const wholeCommand = { file: '', name: WHOLE_COMMAND };
/** The test during which this worker thread was started. */
const parentTest = isMainThread ? undefined : /** @type {Id | undefined} */ (getEnvironmentData(__filename));
const isHelper = Boolean(process.env[HELPER]) && study.activities;
const isScript = !isHelper && covers(wholeCommand) && isPlainScript();
const activities = study.activities
  ? require('./study-activities.cjs').recorder(stacks, { helperVariable: HELPER, runsTests: !isHelper && !parentTest })
  : undefined;

/** A runner's hook calls this with each sandbox's global object. @param {any} global */
function onContext(global) {
  if (only?.size === 0 && !activities) return;
  try {
    watchDate(global);
    watchMethod(global.performance, 'now');
    watchMethod(global.process?.hrtime, 'bigint');
    watchMethod(global.process, 'hrtime');
  } catch {
    // Its clocks go unwatched.
  }
}

/** A runner's hook calls this after it marks a test's beginning, and before it marks the end.
 * @param {string} edge
 * @param {Id} id
 */
function onMark(edge, id) {
  try {
    if (running[0] === wholeCommand) end(wholeCommand);
    if (edge === 'B' && covers(id)) activities?.prepare(id.file);
    if (!covers(id)) return;
    if (edge !== 'B') return end(id);
    begin(id);
  } catch {
    // The test goes unstudied.
  }
}

onContext(globalThis);
if (parentTest || isHelper || isScript) {
  activities?.prepare('');
  begin(parentTest || wholeCommand);
}

module.exports = { onContext, onMark };
