# Totals after the loop: `resultMode: all` keeps each item's results, and a later node adds them up.
# The source is an object, so $key names each item.
#   fanfold run examples/totals.yaml
name: totals
vars:
  meters:
    bakery: { start: 1200, end: 1540 }
    laundry: { start: 800, end: 1310 }
    office: { start: 95, end: 145 }
nodes:
  - name: Each meter
    type: forEach
    config:
      sourceArray: '{{ $vars.meters }}'
      resultMode: all
    body:
      - name: Usage
        type: set
        config:
          value: { meter: '{{ $key }}', kwh: '{{ $item.end - $item.start }}' }

  - name: Totals
    type: set
    config:
      value:
        meters: '{{ $node["End Each meter"]._metadata.count }}'
        totalKwh: '{{ sum(map($node["End Each meter"].results, #.Usage.kwh)) }}'
        averageKwh: '{{ avg(map($node["End Each meter"].results, #.Usage.kwh)) }}'
        heaviest: '{{ last(sortBy($node["End Each meter"].results, #.Usage.kwh)).Usage.meter }}'
