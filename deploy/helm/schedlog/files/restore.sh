#!/bin/sh
# Usage: restore.sh FOLDER FILE REPLICAS
set -eu
cd "$1"
if [ ! -f "$2" ]; then
    echo "There is no backup named $2. The volume holds:" >&2
    ls >&2
    exit 2
fi
exec schedlog import "$2" --replicas="$3"
