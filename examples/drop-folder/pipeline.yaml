name: drop-folder
nodes:
  - { name: Prices, type: readFile, config: { path: prices.csv, types: { cents: number } } }
  - { name: By SKU, type: set, config: { value: '{{ keyBy($node["Prices"].result, .sku) }}' } }
  - name: Table
    type: sql
    config: { url: 'sqlite:out/shop.db', query: 'create table if not exists sales (sku text, cents int)' }
  - { name: Files, type: listFiles, config: { path: 'out/inbox/*.{csv,gz}' } }
  - name: Each file
    type: forEach
    config: { sourceArray: '{{ $node["Files"].result }}', itemName: file, errorMode: continue }
    body:
      - { name: Rows, type: readFile, config: { path: '{{ $file.path }}', types: { quantity: number } } }
      - name: Each row
        type: forEach
        config: { sourceArray: '{{ $node["Rows"].result }}' }
        body:
          - name: Insert
            type: bulkInsert
            config:
              url: 'sqlite:out/shop.db'
              table: sales
              row:
                sku: '{{ $item.sku }}'
                cents: '{{ $item.quantity * $node["By SKU"].result[$item.sku].cents }}'
      - { name: Move, type: moveFile, config: { from: '{{ $file.path }}', to: out/done/ } }
finally:
  - name: Alert
    type: http
    when: '{{ $run.status != "completed" }}'
    config: { method: POST, url: 'http://127.0.0.1:8307/alerts', body: '{{ $run }}' }
