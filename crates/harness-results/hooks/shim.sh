#!/bin/sh
# Stands first on the PATH under the name of a program that starts Node or Python. It puts back the hooks that a script
# has replaced, as in `NODE_OPTIONS=--no-warnings jest`, and becomes the real program.
harness_hooks=${0%/bin/*}

# Off the PATH, so that a version manager's shim cannot lead back here.
PATH=:$PATH:
while case $PATH in *":$harness_hooks/bin:"*) true ;; *) false ;; esac do
    PATH=${PATH%%":$harness_hooks/bin:"*}:${PATH#*":$harness_hooks/bin:"}
done
PATH=${PATH#:}
PATH=${PATH%:}

if [ "${HARNESS_HOOKS-$harness_hooks}" = "$harness_hooks" ] && read -r harness_preload <"$harness_hooks/preload"; then
    export HARNESS_HOOKS="$harness_hooks"
    case ${NODE_OPTIONS-} in
    *"$harness_preload"*) ;;
    *) export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }$harness_preload" ;;
    esac
    case ${PYTHONPATH-} in
    *"$harness_hooks"*) ;;
    '') export PYTHONPATH="$harness_hooks/" ;;
    *) export PYTHONPATH="$harness_hooks:$PYTHONPATH" ;;
    esac
fi
exec "${0##*/}" "$@"
