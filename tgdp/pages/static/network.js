// Ties the picture to the list. Returns a function that shows a network, as network.py writes it.

function networkView(section) {
  let [network, chosenName] = [null, undefined];
  const picture = new Picture(section, (user) => choose(user, false));
  const users = new Users(section, (user) => choose(user, true));

  function choose(user, bringIntoView) {
    chosenName = network.names[user];
    picture.highlight(user, bringIntoView);
    users.highlight(user);
  }

  return (next) => {
    network = next;
    picture.show(network);
    users.show(network);
    choose(network.names.indexOf(chosenName), false);
    section.querySelector("#picture-note").textContent =
      network.names.length > SMALL_GRAPH
        ? "Each disc is an aggregator with those who send to it. Choose a user to see whom it trusts."
        : "";
  };
}
