/srv/t/prepared:
  file.managed:
    - contents: before the note
    - prereq:
      - note: /srv/t/note

/srv/t/note:
  note.present:
    - text: hello
    - colour: red
    - umask: '077'

/srv/t/follower:
  cmd.run:
    - name: touch /srv/t/follower
    - onchanges:
      - note: /srv/t/note

watcher:
  note.present:
    - name: /srv/t
    - watch:
      - file: /srv/t/prepared

/srv/t/tested:
  note.present:
    - test: true

/srv/t/skipped:
  note.present:
    - unless: 'true'

/srv/t/wrapped:
  note.wrapped:
    - contents: through __states__

about:
  note.about: []

lacking an argument:
  note.wrapped: []

unloaded:
  idle.anything: []
