# Removes what only the switch needed. The record stays for as long as a rollback may want it.
. "${0%/*}/common.sh"

rm -f "$HOLD_CONFIG" "$HOLD_PLUGIN"
rm -rf "$RECORD/outage"
