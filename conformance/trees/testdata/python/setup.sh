mkdir -p /srv/t /var/cache/salt/minion/extmods/modules /var/cache/salt/minion/extmods/pillar
# The pillar is compiled before a highstate syncs.
cp "$TREE/salt/_pillar/inventory.py" /var/cache/salt/minion/extmods/pillar
echo 'def old(): return 1' >/var/cache/salt/minion/extmods/modules/stale.py
