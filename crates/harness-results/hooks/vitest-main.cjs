// Runs in vitest's main process, says that it has started, and keeps it from starting the files that are out of focus.
'use strict';

const { realpathSync } = require('node:fs');
const { pathToFileURL } = require('node:url');
const focus = require('./focus.cjs');
const journal = require('./journal.cjs');

/**
 * The sequencer gets the files that the user's filters and shard have left. With another sequencer than the default
 * one, the other files are still loaded, and the worker skips their tests.
 * @param {any} vitest
 */
function narrow({ BaseSequencer: { prototype } }) {
  const { sort } = prototype;
  prototype.sort = function (/** @type {any[]} */ files) {
    const wanted = files.filter((file) => focus.wantsFile(file.moduleId ?? file[1]));
    // An earlier runner in a chained script may have none of the files, and must still pass.
    if (wanted.length === 0) this.ctx.config.passWithNoTests = true;
    return sort.call(this, wanted);
  };
}

if (!process.argv.some((word) => /^(-[vh]|--version|--help|list|init|bench|--merge-?reports.*)$/i.test(word))) {
  journal.announce('vitest', 'started', journal.versionOf(process.argv[1]));
}
if (focus.isSet) {
  import(new URL('dist/node.js', pathToFileURL(realpathSync(process.argv[1]))).href).then(narrow).catch(() => {});
}
