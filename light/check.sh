#!/usr/bin/env bash
# Make the light install in a new environment, and use it as the README says.
set -euo pipefail
light="$(cd "$(dirname "$0")" && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work" "$light/build"' EXIT
cd "$work"
"${PYTHON:-python3}" -m venv venv
venv/bin/python -m pip install --quiet --no-compile "$light"
PATH="$work/venv/bin:$PATH"
du -sh venv

echo "text,label" >reviews.csv
for thing in soup pizza coffee salad bread; do
  for word in awful bland poor terrible; do echo "The $thing was $word.,negative" >>reviews.csv; done
  for word in lovely great superb good; do echo "The $thing was $word.,positive" >>reviews.csv; done
done
artree train reviews.csv -o model
artree predict reviews.csv -m model -o labelled.xlsx
artree evaluate reviews.csv -m model -o report.html
artree explain "The tea was not good." -m model | tee explained.txt
grep -q "^negative" explained.txt

if artree train reviews.csv -o other --encoder ar-tree 2>refusal.txt; then exit 1; fi
grep "pip install" refusal.txt
