# Retries: a transient error is tried three times, a permanent one once, and the loop goes on past both.
# Two items fail on purpose, so the run ends completed_with_errors (exit status 3).
#   fanfold run examples/retries.yaml
name: retries
vars:
  printers:
    - { room: lobby, state: ready }
    - { room: studio, state: busy }
    - { room: attic, state: unplugged }
    - { room: library, state: ready }
nodes:
  - name: Each printer
    type: forEach
    config:
      sourceArray: '{{ $vars.printers }}'
      itemName: printer
      errorMode: continueWithRetry
      itemRetryConfig: { maxAttempts: 3, initialDelayMs: 100 }
      resultMode: errorsOnly
    body:
      - name: Busy
        type: fail
        when: '{{ $printer.state == "busy" }}'
        config: { message: 'the {{ $printer.room }} printer is busy', code: BUSY, transient: true }
      - name: Unplugged
        type: fail
        when: '{{ $printer.state == "unplugged" }}'
        config: { message: 'the {{ $printer.room }} printer is unplugged', code: UNPLUGGED }
      - name: Print
        type: set
        config: { value: 'printed in the {{ $printer.room }}' }

  - name: Summary
    type: set
    config:
      value:
        printed: '{{ $node["End Each printer"]._metadata.successCount }}'
        failed: '{{ map($node["End Each printer"]._metadata.errors, [#.item.room, #.code, #.attemptCount]) }}'
