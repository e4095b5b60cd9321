#!/usr/bin/env bash
# Trains a tiny GPT-2 until it knows a text by heart, with and without a pause, and has `generate` recite it.
# Usage: programs.sh FOLDER_OF_PROGRAMS
set -euo pipefail
bin=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# fails STATUS MESSAGE COMMAND...
fails() {
  local status=0
  "${@:3}" 2>stderr || status=$?
  [[ $status == "$1" && $(<stderr) == *"$2"* ]] || { echo "${*:3} gave $status: $(<stderr)" && exit 1; }
}

line='The café shuts at low tide. '
for _ in {1..20}; do printf %s "$line"; done >text
train=("$bin/train_gpt" text --layers 1 --heads 2 --width 32 --context 32 --batch 8 --steps 200 --warmup 10 --lr 0.01)

"${train[@]}" unbroken
"${train[@]}" paused --stop 70
fails 1 "is not empty" "${train[@]}" paused
fails 1 "don't match the run's config.json" "${train[@]}" paused --resume --heads 4
"${train[@]}" paused --resume
cmp unbroken/model.safetensors paused/model.safetensors

diff <("$bin/generate" unbroken The --tokens 26) <(echo "$line")
fails 1 "takes 1 to 31" "$bin/generate" unbroken "$line$line"
fails 1 "no ChatML template" "$bin/generate" unbroken The --system Recite
fails 2 "PROMPT is missing" "$bin/generate" unbroken
fails 2 "--dtype takes f32 or bf16 or f16" "$bin/generate" unbroken The --dtype f8
fails 2 "--temperature takes a number" "$bin/generate" unbroken The --temperature nan
