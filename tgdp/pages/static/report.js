// A report carries its network, unless that is too large.

const data = document.getElementById("network-data");
if (data) networkView(document.getElementById("network"))(JSON.parse(data.textContent));
