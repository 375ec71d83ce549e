# Keeps the node Ready while a rollback leaves it without a plugin.
. "${0%/*}/common.sh"

hold_node_ready
