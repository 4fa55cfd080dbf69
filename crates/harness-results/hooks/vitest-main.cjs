// Runs in vitest's main process, which chooses the files.
'use strict';

require('./focus.cjs').addArguments('--passWithNoTests', String);
