#!jinja|lines succeed_without_changes
line-{{ 1 + 1 }}
