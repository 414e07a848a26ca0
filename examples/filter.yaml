# Filtering: `filter` keeps items out of the loop, and `when` skips one node for some of those that are left.
#   fanfold run examples/filter.yaml
name: filter
vars:
  loans:
    - { title: Tide Tables, daysLate: 0 }
    - { title: Knots and Hitches, daysLate: 3 }
    - { title: Coastal Birds, daysLate: 0 }
    - { title: Star Charts, daysLate: 21 }
nodes:
  - name: Each late loan
    type: forEach
    config:
      sourceArray: '{{ filter($vars.loans, #.daysLate > 0) }}'
      itemName: loan
      resultMode: all
    body:
      - name: Reminder
        type: set
        config: { value: '{{ $loan.title }} is {{ $loan.daysLate }} days late' }
      - name: Fine
        type: set
        when: '{{ $loan.daysLate > 14 }}'
        config: { value: '{{ $loan.daysLate * 0.5 }}' }
