enableGlobalCache: false
enableMirror: false
enableScripts: false
enableTelemetry: false
nodeLinker: pnp
