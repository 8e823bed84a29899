// The list of users, a page at a time, and the facts about the chosen one.

const PAGE_ROWS = 10;
const MOST_NAMES = 12;

// Strings among the children become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function figure(number) {
  return number.toLocaleString("en", number >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

function roleOf(network, user) {
  if (network.online?.[user] === false) return "offline";
  return network.weights[user] ? "aggregator" : "member";
}

// Each column has a `key` to sort by and a `cell` to show.
function columnsOf(network, link) {
  const { names, weights, trusts, budgets } = network;
  const senders = names.map(() => 0);
  network.receivers.forEach((own, user) => own.forEach((other) => (senders[other] += other !== user)));
  const role = (user) => {
    const name = roleOf(network, user);
    const part = weights[user] % 1 ? ` ${weights[user].toPrecision(2)}` : "";
    return element("span", { className: `key dot ${name}` }, name + part);
  };
  const rank = (user) => (roleOf(network, user) === "offline" ? -Infinity : -senders[user] - weights[user]);
  const left = (user) => (budgets[user] ? budgets[user].slice(0, 2).map(figure).join(" of ") : "unknown");
  return [
    { title: "Name", key: (user) => names[user], cell: link },
    { title: "Role", key: rank, cell: role },
    { title: "Trusts", isNumber: true, key: (user) => trusts[user].length },
    budgets
      ? { title: "Epsilon left", isNumber: true, key: (user) => budgets[user]?.[0] ?? -1, cell: left }
      : { title: "Senders", isNumber: true, key: (user) => senders[user] },
  ];
}

class Users {
  sortedBy = 1;
  direction = 1;
  first = 0;
  chosen = -1;

  constructor(section, choose) {
    this.find = (selector) => section.querySelector(selector);
    this.link = (user) => element("button", { className: "link", onclick: () => choose(user) }, this.network.names[user]);
    this.find("input").oninput = () => this.list(0);
    this.find("#previous").onclick = () => this.turnTo(this.first - PAGE_ROWS);
    this.find("#next").onclick = () => this.turnTo(this.first + PAGE_ROWS);
  }

  show(network) {
    this.network = network;
    this.columns = columnsOf(network, this.link);
    this.folded = network.names.map((name) => name.normalize().toLowerCase());
    const headers = this.columns.map(({ title, isNumber }, column) =>
      element("th", { className: isNumber ? "number" : "" }, element("button", { onclick: () => this.sortBy(column) }, title)),
    );
    this.find("thead").replaceChildren(element("tr", {}, ...headers));
    this.list(this.first);
  }

  sortBy(column) {
    [this.sortedBy, this.direction] = [column, column === this.sortedBy ? -this.direction : 1];
    this.list(0);
  }

  // An exact match comes first, or user "1" would be lost among thousands that contain a 1.
  list(first) {
    const wanted = this.find("input").value.trim().normalize().toLowerCase();
    const keys = this.folded.map((_, user) => this.columns[this.sortedBy].key(user));
    const byName = new Intl.Collator("en", { numeric: true }).compare;
    const compare = this.sortedBy ? (a, b) => (a > b) - (a < b) : byName;
    const isExact = (user) => this.folded[user] === wanted;
    this.matches = [...keys.keys()]
      .filter((user) => this.folded[user].includes(wanted))
      .sort((a, b) => isExact(b) - isExact(a) || this.direction * compare(keys[a], keys[b]));
    this.find("thead tr").childNodes.forEach((header, column) => {
      header.ariaSort = column !== this.sortedBy ? null : this.direction > 0 ? "ascending" : "descending";
    });
    this.turnTo(first < this.matches.length ? first : 0);
  }

  turnTo(first) {
    this.first = first;
    const users = this.matches.slice(first, first + PAGE_ROWS);
    const cells = (user) =>
      this.columns.map(({ key, cell, isNumber }) =>
        element("td", { className: isNumber ? "number" : "" }, cell ? cell(user) : figure(key(user))),
      );
    const rows = users.map((user) => element("tr", { className: user === this.chosen ? "chosen" : "" }, ...cells(user)));
    this.find("tbody").replaceChildren(...rows);
    const [last, total] = [first + users.length, this.matches.length];
    this.find("#shown").textContent = total ? `${figure(first + 1)} to ${figure(last)} of ${figure(total)}` : "No user found.";
    this.find("#previous").disabled = first === 0;
    this.find("#next").disabled = last === total;
  }

  highlight(user) {
    this.chosen = user;
    this.find("tbody").childNodes.forEach((row, index) => {
      row.classList.toggle("chosen", this.matches[this.first + index] === user);
    });
    this.find("#chosen").replaceChildren(...(user < 0 ? [] : this.factsAbout(user)));
  }

  factsAbout(user) {
    const { names, weights, trusts, receivers, budgets } = this.network;
    const fact = (label, ...value) => element("p", {}, element("span", { className: "muted" }, `${label} `), ...value);
    const senders = [...names.keys()].filter((other) => other !== user && receivers[other].includes(user));
    const weight = weights[user] ? ` of noise weight ${figure(weights[user])}` : "";
    return [
      element("h3", {}, names[user]),
      fact("Role", roleOf(this.network, user) + weight),
      fact("Trusts", ...this.links(trusts[user])),
      fact("Sends to", ...this.links(receivers[user].filter((other) => other !== user))),
      fact("Receives from", ...this.links(senders)),
      ...(budgets?.[user]?.[2] ? [fact("Gaussian budget left", budgets[user][2])] : []),
    ];
  }

  links(users) {
    if (!users.length) return ["no one"];
    const listed = users.slice(0, MOST_NAMES).flatMap((user, index) => [
      element("span", { className: "listed" }, this.link(user), index < users.length - 1 ? "," : ""),
      " ",
    ]);
    return users.length > MOST_NAMES ? [...listed, `and ${figure(users.length - MOST_NAMES)} more`] : listed;
  }
}
