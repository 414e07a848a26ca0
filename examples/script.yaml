# A script for each item: sandboxed JavaScript parses each lap time, and buildArray gathers the results in order.
#   fanfold run examples/script.yaml
name: script
vars:
  laps: ['1:32.5', '1:29.0', '2:05.25']
nodes:
  - name: Each lap
    type: forEach
    config:
      sourceArray: '{{ $vars.laps }}'
      itemName: lap
      concurrency: 3
    body:
      - name: Parse
        type: javascript
        config:
          code: |
            const [minutes, seconds] = $lap.split(':').map(Number);
            return { lap: $lapIndex + 1, seconds: minutes * 60 + seconds };
      - name: Gather
        type: buildArray
        config: { value: '{{ $node["Parse"].result }}' }

  - name: Laps
    type: set
    config: { value: '{{ $node["Gather"].result }}' }
