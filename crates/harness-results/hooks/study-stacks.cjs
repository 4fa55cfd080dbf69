// Takes stacks, and tells the project's own files from the rest.
'use strict';

const { relative } = require('node:path');
const { fileURLToPath } = require('node:url');

const MARKING_RUNNERS =
  /\/node_modules\/(@?vitest\d?|vite|vite-node|tiny(pool|spy|bench)|@?jest(-[\w-]+)?|expect|mocha|@?playwright(-core)?|react-scripts|npm|pnpm|yarn|corepack)\//;
const OTHER_RUNNERS = /\/node_modules\/(tap|libtap|@tapjs|tape|ava|uvu|jasmine(-core)?|@sinonjs\/fake-timers)\//;
/** Code that only passes a clock's reading on. */
const SHIMS = /\/jsdom\/.*\/Performance(-impl)?\.js$|\/w3c-hr-time\/|\/browser-process-hrtime\//;
const INSTALLED = /\/(node_modules|\.yarn)\//;

/** @typedef {'project' | 'dependency' | 'runner' | 'shim' | 'runtime' | 'hook'} Owner */
/** @typedef {{ owner: Owner, path: string, name: string }} File `name` is the path from the root. */

/** @type {((above: Function | undefined, depth: number) => NodeJS.CallSite[]) | undefined} */
let captureApart;

/**
 * The calls that led to `above`, innermost first. They are taken in a context of ours, where the program's own
 * `Error.prepareStackTrace` and `Error.stackTraceLimit` are neither used nor disturbed.
 * @param {Function | undefined} above
 * @param {number} depth
 */
function capture(above, depth) {
  captureApart ??= require('node:vm').runInNewContext(
    `const Apart = Error;
    Apart.prepareStackTrace = (_, sites) => sites;
    (above, depth) => {
      const holder = {};
      Apart.stackTraceLimit = depth;
      Apart.captureStackTrace(holder, above);
      return holder.stack;
    }`,
    undefined,
    { filename: __filename },
  );
  const sites = captureApart?.(above, depth);
  // While the program formats a stack of its own, V8 gives only text.
  return Array.isArray(sites) ? sites : [];
}

/** @param {string} root */
function under(root) {
  /** @type {Map<string | null | undefined, File>} */
  const files = new Map();

  /** @param {string} path @returns {Owner} */
  function ownerOf(path) {
    if (!path.startsWith('/')) return 'runtime';
    if (path.startsWith(`${__dirname}/`)) return 'hook';
    const inside = path.startsWith(`${root}/`);
    // The root may itself lie in a node_modules folder.
    const rest = inside ? path.slice(root.length) : path;
    if (SHIMS.test(rest)) return 'shim';
    if (MARKING_RUNNERS.test(rest) || OTHER_RUNNERS.test(rest)) return 'runner';
    return inside && !INSTALLED.test(rest) ? 'project' : 'dependency';
  }

  /** @param {string | null | undefined} address A script's path or URL. */
  function fileAt(address) {
    let file = files.get(address);
    if (!file) {
      const path = address?.startsWith('file:///') ? fileURLToPath(address) : (address ?? '');
      const owner = ownerOf(path);
      file = { owner, path, name: owner === 'runtime' ? path : relative(root, path) };
      files.set(address, file);
    }
    return file;
  }

  return {
    capture,
    fileAt,
    fileOf: (/** @type {NodeJS.CallSite} */ site) => fileAt(site.getFileName()),
    startsMarkedTests: (/** @type {string} */ script) => MARKING_RUNNERS.test(script) || script.includes('/.yarn/'),
  };
}

/** @typedef {ReturnType<typeof under>} Stacks */

module.exports = { under };
