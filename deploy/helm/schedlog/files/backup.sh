#!/bin/sh
# Usage: backup.sh FOLDER KEEP
# Exports the log of $SCHEDLOG_CLUSTER as FOLDER/CLUSTER.TIME.SEQ.jsonl.zst, and keeps the newest KEEP.
# Nothing is deleted before the new file has been read back, verified and synced.
set -eu
export LC_ALL=C
keep=$2 cluster=$SCHEDLOG_CLUSTER
cd "$1"

# What a killed run left. A run that is still at work loses its folder, and fails.
rm -rf ".$cluster".partial.*
work=$(mktemp -d ".$cluster.partial.XXXXXX")
trap 'rm -rf "$work"' EXIT

exported=$(schedlog export "$work/log.jsonl.zst" --output=yaml)
field() { echo "$exported" | sed -n "s/^$1: //p" | tr -d "'\""; }
seq=$(field seq)
schedlog verify --file="$work/log.jsonl.zst" --expect-head="$(field head)"

new="$cluster.$(date -u +%Y%m%dT%H%M%SZ).$seq.jsonl.zst"
sync "$work/log.jsonl.zst"
mv "$work/log.jsonl.zst" "$new"
sync .
echo "wrote $new"

kept=1
for old in $(ls -r | grep -E "^$cluster\.[0-9]{8}T[0-9]{6}Z\.[0-9]+\.jsonl\.zst$"); do
    if [ "$old" = "$new" ]; then
        continue
    elif [ "$(echo "$old" | cut -d. -f3)" -gt "$seq" ]; then
        # The log was lost and has begun again. Its backups must not push out those of the lost one.
        echo "kept $old, which reaches further than the log does now"
    elif [ "$kept" -lt "$keep" ]; then
        kept=$((kept + 1))
        echo "kept $old"
    else
        rm "$old"
        echo "deleted $old"
    fi
done
