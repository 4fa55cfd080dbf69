// Reports what a test has in flight (timers, file operations, requests, children) with the lines that started each.
// A line is written as an activity starts and another as it ends, so a killed process loses nothing; study.rs joins them.
'use strict';

const { createHook, executionAsyncId, executionAsyncResource } = require('node:async_hooks');
const { openSync, writeSync, readlinkSync } = require('node:fs');
const { isMainThread, threadId, MessagePort } = require('node:worker_threads');
const { apply, defineProperty } = Reflect;
const { stringify } = JSON;
// Taken before study.cjs watches it.
const { hrtime, pid } = process;

const OWN = 'test';
const CALL_DEPTH = 40;
const FRAMES_KEPT = 16;
/** How many promises of one run of a test get a stack. After that, each takes its creator's. */
const PROMISE_STACKS = 2000;
const ACTIVITIES_PER_TEST = 20000;
const READINGS_PER_PLACE = 20;

const FILE_CALLS = `access chmod close copyFile existsSync fdatasync fstat fsync ftruncate link lstat mkdir mkdtemp open
  openFileHandle read readBuffers readdir readFileUtf8 readlink realpath rename rmdir rmSync stat symlink unlink utimes
  writeBuffer writeBuffers writeFileUtf8 writeString`.split(/\s+/);
/** Resources whose callbacks run on someone else's behalf. */
const SERVING = new Set(['TCPSERVERWRAP', 'PIPESERVERWRAP', 'HTTPINCOMINGMESSAGE', 'MESSAGEPORT']);
const TEST_FILE = /(^|[/._-])(tests?|specs?|e2e|testing|helpers?)([/._-]|$)/i;
const SLEEPS = /sleep|delay|wait|timeout|pause|tick/i;
const POLLS = /\b(waitFor(?!Timeout)\w*|waitUntil|poll|find(All)?By\w+|toPass|eventually)\b/;
const POLLING_PACKAGES = /\/node_modules\/(@testing-library\/|[^/]*(wait|poll|retry))/;
const CHECKS = /assert|expect|should|done|\bt\./;

/** @typedef {import('./study-frames.cjs').Frame} Frame */
/** @typedef {{ frames: Frame[], foreign: boolean }} Origin The lines that led here, and whether the test's flow was left. */
/** @typedef {Origin & { direct: Frame[], top?: Frame, maker?: import('./study-stacks.cjs').File }} Call */

function now() {
  const [seconds, nanoseconds] = hrtime();
  return seconds * 1e3 + nanoseconds / 1e6;
}

/**
 * Calls `before` ahead of a method. What it returns, if anything, is called afterwards.
 * @param {any} object
 * @param {string} key
 * @param {(self: any, args: any[]) => (() => void) | undefined | void} before
 */
function around(object, key, before) {
  if (typeof object?.[key] !== 'function') return;
  const value = new Proxy(object[key], {
    apply(target, self, args) {
      const after = before(self, args);
      try {
        return apply(target, self, args);
      } finally {
        after?.();
      }
    },
  });
  defineProperty(object, key, { value, configurable: true, writable: true });
}

/** @param {any} socket */
function addressOf(socket) {
  const [host, port] = socket.server
    ? [socket.localAddress, socket.localPort]
    : [socket.remoteAddress, socket.remotePort];
  return port ? `${host}:${port}` : undefined;
}

/**
 * @param {import('./study-stacks.cjs').Stacks} stacks
 * @param {{ helperVariable: string, runsTests: boolean }} options
 */
function recorder(stacks, { helperVariable, runsTests }) {
  const { prepare, frameOf } = require('./study-frames.cjs').resolver(stacks);
  const tid = Number(readlinkSync('/proc/thread-self').split('/').pop());
  const thread = runsTests ? OWN : isMainThread ? `process ${pid}` : `worker ${threadId}`;
  /** @type {WeakMap<object, Origin>} */
  const origins = new WeakMap();
  /** @type {WeakMap<object, number>} The activity that each resource's next callback ends. */
  const pending = new WeakMap();
  /** @type {Map<number, { timer: any, dueMs: number, again: () => void }>} By async id. */
  const timers = new Map();
  /** @type {{ file: string, name: string } | null | undefined} `null` in a program that marks no tests. */
  let test;
  /** @type {number | undefined} */
  let fd;
  /** @type {((request: object) => void) | undefined} Takes the request of the file call under way. */
  let onFileRequest;
  /** @type {WeakMap<object, number>} */
  const awaits = new WeakMap();
  /** @type {{ asyncId: number, promise: object, top: Frame } | undefined} */
  let lastAwait;
  let [lastId, left, promiseStacks, insideHook] = [0, 0, 0, false];

  /**
   * Keeps a fault of ours from the program, and our own calls out of the report.
   * @template {any[]} A, R
   * @param {(...args: A) => R} callback
   */
  function guarded(callback) {
    return (/** @type {A} */ ...args) => {
      if (insideHook) return undefined;
      insideHook = true;
      try {
        return callback(...args);
      } catch {
        return undefined;
      } finally {
        insideHook = false;
      }
    };
  }

  /** @param {object} record */
  function write(record) {
    fd ??= openSync(`${__dirname}/activities`, 'a');
    writeSync(fd, `${stringify(record)}\n`);
  }

  /** @returns {Call} */
  function currentCall() {
    const sites = stacks.capture(currentCall, CALL_DEPTH);
    const top = sites.find((site) => !/^(node:|\/.*\/study[\w-]*\.cjs$)/.test(site.getFileName() ?? ''));
    const makers = sites.filter((site) => !site.isAsync()).map(stacks.fileOf);
    const maker = makers.find(({ owner, path }) => !/^(runtime|hook)$/.test(owner) && !path.includes('/jsdom/'));
    const direct = sites.flatMap((site) => frameOf(site) ?? []);
    // What the runner calls starts afresh, whichever callback the runner itself was woken by.
    const outermost = makers.filter(({ owner, path }) => owner !== 'runtime' || path.includes('/test_runner/')).pop();
    const afresh = direct.length > 0 && (outermost?.owner === 'runner' || outermost?.owner === 'runtime');
    const origin = afresh ? undefined : origins.get(executionAsyncResource());
    // A function that is on the stack now has moved on from the line where it was.
    const earlier = origin?.frames.filter(({ scope }) => !direct.some((frame) => frame.scope === scope)) ?? [];
    return {
      frames: [...direct, ...earlier].slice(0, FRAMES_KEPT),
      foreign: origin?.foreign ?? false,
      direct,
      maker,
      top: top && frameOf(top),
    };
  }

  /** @param {Origin} origin @param {string} kind @param {string} lane @param {object} [more] */
  function start({ frames }, kind, lane, more) {
    if (frames.length === 0 || left-- <= 0) return undefined;
    const stack = frames.map((frame) => ({ file: frame.file, line: frame.line, function: frame.function }));
    write({ id: ++lastId, test, pid, tid, lane, kind, start_ms: now(), stack, ...more });
    return lastId;
  }

  /** @param {number | undefined} id @param {object} [corrections] */
  const finish = (id, corrections) => void (id && write({ id, tid, end_ms: now(), ...corrections }));

  /** @param {object} resource @param {object} [corrections] */
  function settle(resource, corrections) {
    finish(pending.get(resource), corrections);
    pending.delete(resource);
  }

  /** @param {object} resource @param {number | undefined} id */
  const endWith = (resource, id) => void (id && pending.set(resource, id));

  /** The runner's own traffic is not the test's, even where a line of the test sets it off. */
  function programCall() {
    const call = test === undefined ? undefined : currentCall();
    return call?.maker?.owner === 'runner' ? undefined : call;
  }

  /** @param {Frame} frame */
  const inTests = (frame) => !test || TEST_FILE.test(frame.file) || `/${frame.file}`.endsWith(`/${test.file}`);

  /** Whether the test's own code stops for this timer. @param {Call} call @param {any} timer */
  function isAwaitedByTest({ frames, direct, foreign }, timer) {
    const callers = direct.filter((frame) => !frame.isTopLevel);
    const helper = direct.find((frame) => frame.function);
    const sleepFile = helper && SLEEPS.test(helper.function) ? helper.file : undefined;
    if (!runsTests || foreign || !frames.every((frame) => inTests(frame) || frame.file === sleepFile)) return false;
    const outermost = callers[callers.length - 1] ?? direct[direct.length - 1];
    if (!outermost) return false;
    // eslint-disable-next-line no-underscore-dangle
    return /\b(await|return|yield)\b|\.then\(/.test(outermost.text) || CHECKS.test(String(timer._onTimeout));
  }

  /** @param {number} asyncId @param {any} timer @param {Call} call */
  function onTimer(asyncId, timer, call) {
    const { maker, frames } = call;
    // Node's own unreferenced timers watch idle sockets.
    if (frames.length === 0 || !timer.hasRef()) return;
    const { text } = frames[0];
    const byRunner = maker?.owner === 'runner';
    const polls = POLLS.test(text) && (byRunner || POLLING_PACKAGES.test(maker?.path ?? ''));
    // eslint-disable-next-line no-underscore-dangle
    const limit = { limit_ms: timer._idleTimeout };
    // Playwright sets timers of its own beside the one that is asked for.
    const [asks, digits] = /waitForTimeout\((?:([\d_]+)\))?/.exec(text) ?? [];
    const isAsked = asks && (!digits || Number(digits.replaceAll('_', '')) === limit.limit_ms);
    if (byRunner && !polls && !isAsked) return;
    const sleeps = maker?.owner === 'project' || SLEEPS.test(text.replace(/\bawait\b/, ''));
    const own = polls || isAsked ? runsTests && frames.every(inTests) : sleeps && isAwaitedByTest(call, timer);
    origins.set(timer, { frames, foreign: !own });
    const lane = own ? OWN : runsTests ? 'timers' : thread;
    function again() {
      timers.set(asyncId, { timer, again, dueMs: now() + limit.limit_ms });
      endWith(timer, start(call, polls ? 'wait' : 'sleep', lane, limit));
    }
    again();
  }

  /**
   * An `await` in the test's code is reported only if the test ends there, so that a timeout or a hang has its line.
   * V8 makes a promise for each `await`, and another before it if what is awaited is no promise.
   * @param {number} asyncId
   * @param {number} trigger
   * @param {object} promise
   * @param {Call} call
   */
  function onPromise(asyncId, trigger, promise, call) {
    const { top, foreign, frames } = call;
    if (!top || foreign || !runsTests || trigger === executionAsyncId() || !frames.every(inTests)) return;
    if (!/\bawait\b/.test(top.text)) return;
    if (lastAwait?.asyncId === trigger && lastAwait.top === top) withdraw(lastAwait.promise);
    lastAwait = { asyncId, promise, top };
    const id = start(call, 'wait', OWN);
    if (id) awaits.set(promise, id);
  }

  /** @param {object} promise */
  function withdraw(promise) {
    if (awaits.has(promise) && test !== undefined) write({ id: awaits.get(promise), tid, withdrawn: true });
  }

  const hook = createHook({
    init: guarded((asyncId, type, trigger, resource) => {
      if (test === undefined) return;
      if (type === 'PROMISE' && promiseStacks-- <= 0) {
        const inherited = origins.get(executionAsyncResource());
        return void (inherited && origins.set(resource, inherited));
      }
      const call = currentCall();
      origins.set(resource, { frames: call.frames, foreign: call.foreign || SERVING.has(type) });
      if (type === 'PROMISE') onPromise(asyncId, trigger, resource, call);
      else if (type === 'Timeout') onTimer(asyncId, resource, call);
      else if (type === 'FSREQPROMISE') onFileRequest?.(resource);
      else if (call.maker?.owner === 'runner') return;
      else if (/CONNECTWRAP$|^GETADDRINFO/.test(type)) endWith(resource, start(call, 'network', 'connections'));
      else if (type === 'WORKER') endWith(resource, start(call, 'spawn', 'workers'));
      else if (/[A-Z\d]REQUEST$/.test(type) && !type.startsWith('HTTP')) endWith(resource, start(call, 'work', 'pool'));
    }),
    before: guarded(() => {
      const resource = /** @type {any} */ (executionAsyncResource());
      withdraw(resource);
      if (pending.has(resource)) settle(resource, resource.port && { detail: `${resource.address}:${resource.port}` });
    }),
    after: guarded((asyncId) => {
      const entry = timers.get(asyncId);
      // eslint-disable-next-line no-underscore-dangle
      if (entry?.timer._repeat && !entry.timer._destroyed && test !== undefined) entry.again();
    }),
    destroy: guarded((asyncId) => {
      const entry = timers.get(asyncId);
      timers.delete(asyncId);
      // A timer that is cleared was a time limit on something else. However late, it must not seem to have run out.
      if (entry) settle(entry.timer, { kind: 'wait', ...(now() + 1 >= entry.dueMs && { limit_ms: null }) });
    }),
  });

  /** @param {any} object @param {string} key @param {Parameters<typeof around>[2]} before */
  function watch(object, key, before) {
    const safely = guarded(before);
    around(object, key, (self, args) => {
      const after = safely(self, args);
      return after ? guarded(after) : undefined;
    });
  }

  /** An activity that lasts as long as a call. @param {string} kind @param {object} [more] */
  function blocking(kind, more) {
    const call = programCall();
    const id = call && start(call, kind, thread, more);
    return () => finish(id);
  }

  /** Every function of `fs`, in its three styles, ends in one of these. @param {any} binding */
  function watchFiles(binding) {
    /** @param {unknown} _ @param {any[]} args */
    function onCall(_, args) {
      const [target] = args;
      const isOurs = typeof target === 'string' ? target.startsWith(__dirname) : target === 1 || target === 2;
      const call = isOurs ? undefined : programCall();
      // The hooks' own calls by descriptor have no maker, but neither have the later steps of `readFile`.
      const request = args.find((arg) => arg instanceof binding.FSReqCallback);
      const isAsync = request || args.includes(binding.kUsePromises);
      if (!call || (!isAsync && !call.maker)) return undefined;
      const detail = typeof target === 'string' ? target : undefined;
      const id = start(call, 'file', isAsync ? 'files' : thread, { detail });
      if (!isAsync) return () => finish(id);
      if (request) return endWith(request, id);
      onFileRequest = (promised) => endWith(promised, id);
      return () => (onFileRequest = undefined);
    }
    for (const name of FILE_CALLS) watch(binding, name, onCall);
  }

  function watchSockets() {
    const { Socket, Server } = require('node:net');
    watch(Socket.prototype, '_writeGeneric', (socket) => {
      if (socket.fd === 1 || socket.fd === 2 || pending.has(socket)) return undefined;
      const call = programCall();
      if (!call) return undefined;
      const detail = addressOf(socket);
      const id = start(call, 'network', socket.server ? `server ${detail}` : (detail ?? 'connections'), { detail });
      // A server's write is an answer, and waits for none.
      if (socket.server) return () => finish(id);
      // The reply's callbacks belong to this request, not to the one that opened the connection.
      // eslint-disable-next-line no-underscore-dangle
      if (socket._handle) origins.set(socket._handle, call);
      return endWith(socket, id);
    });
    for (const key of ['push', '_destroy']) watch(Socket.prototype, key, (socket) => settle(socket));
    watch(Server.prototype, '_listen2', () => blocking('network', { detail: 'listen' }));
    watch(MessagePort.prototype, 'postMessage', (port) => {
      const call = pending.has(port) ? undefined : programCall();
      if (call) endWith(port, start(call, 'network', 'messages'));
    });
  }

  /** The runner's hook has taken the hooks out of the environment, so a child gets this one back. @param {any} options */
  function passOn(options) {
    /** @type {string[]} */
    const pairs = options.envPairs;
    const valueOf = (/** @type {string} */ name) =>
      pairs.find((pair) => pair.startsWith(`${name}=`))?.slice(name.length + 1);
    if (valueOf(helperVariable) || valueOf('HARNESS_HOOKS')) return;
    const ours = {
      [helperVariable]: '1',
      NODE_OPTIONS: `${valueOf('NODE_OPTIONS') ?? ''} --require ${stringify(`${__dirname}/study.cjs`)}`,
      PYTHONPATH: [`${__dirname}/helper`, valueOf('PYTHONPATH')].filter(Boolean).join(':'),
    };
    const others = pairs.filter((pair) => !(pair.split('=', 1)[0] in ours));
    options.envPairs = [...others, ...Object.entries(ours).map((pair) => pair.join('='))];
  }

  /** @param {any} syncBinding */
  function watchChildren(syncBinding) {
    watch(require('node:child_process').ChildProcess.prototype, 'spawn', (child, [options]) => {
      passOn(options);
      const call = programCall();
      const detail = options.args.join(' ').slice(0, 200);
      const id = call && start(call, 'spawn', 'children', { detail });
      // eslint-disable-next-line no-underscore-dangle
      endWith(child._handle, id);
      return () => void (id && child.pid && write({ id, tid, lane: `process ${child.pid}` }));
    });
    watch(syncBinding, 'spawn', (_, [options]) => {
      passOn(options);
      return blocking('spawn', { detail: options.args.join(' ').slice(0, 200), limit_ms: options.timeout });
    });
  }

  const binding = guarded((/** @type {string} */ name) => /** @type {any} */ (process).binding(name));
  watchChildren(binding('spawn_sync'));
  watchFiles(binding('fs'));
  watchSockets();
  watch(Atomics, 'wait', (_, args) => blocking('wait', { limit_ms: args[3] }));

  return {
    /** Slow the first time, so it comes before the test under study where it can. */
    prepare: guarded(prepare),
    /** @param {{ file: string, name: string } | null} id */
    begin(id) {
      [test, left, promiseStacks] = [id, ACTIVITIES_PER_TEST, PROMISE_STACKS];
      hook.enable();
      guarded(currentCall)();
    },
    /** The hook stays on, to see the end of what the test has left in flight. */
    end: () => void (test = undefined),
    /**
     * @param {(() => void) | undefined} report Tells the tracer of the reading, which may hold the thread.
     * @param {number} count How often this place has read a clock.
     */
    reading(report, count) {
      const wanted = report || count <= READINGS_PER_PLACE;
      const id = wanted ? guarded(() => start(currentCall(), 'clock', thread))() : undefined;
      if (report) guarded(report)();
      guarded(finish)(id);
    },
  };
}

module.exports = { recorder };
