# Nesting: the inner loop reads the outer item by name and joins its batch, so buildArray gives one flat list.
#   fanfold run examples/nested.yaml
name: nested
vars:
  routes:
    - { name: Harbour, stops: [Pier, Market] }
    - { name: Hill, stops: [School, Chapel, Summit] }
nodes:
  - name: Each route
    type: forEach
    config:
      sourceArray: '{{ $vars.routes }}'
      itemName: route
    body:
      - name: Each stop
        type: forEach
        config:
          sourceArray: '{{ $route.stops }}'
          itemName: stop
        body:
          - name: Signs
            type: buildArray
            config: { value: '{{ $route.name }} line, stop {{ $stopIndex + 1 }}: {{ $stop }}' }

  - name: All signs
    type: set
    config: { value: '{{ $node["Signs"].result }}' }
