create table customers (id text primary key);
insert into customers values ('c0'), ('c1'), ('c2');

create table orders (
  id text primary key,
  version bigint not null,
  customer text not null references customers,
  total numeric not null check (total >= 0)
);
