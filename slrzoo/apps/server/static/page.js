// Sends frames and shows what the server answers. All recognition is the server's.
const $ = (id) => document.getElementById(id);
const video = $("video");
const FRAME_SIDE = 640, FILE_RATE = 25, IN_FLIGHT = 2, COUNTDOWN = 3, TAKE_SECONDS = 3;
const CAMERA_FAULTS = {
  NotAllowedError: "The camera is not permitted. Allow it in the browser's settings for this site, then try again.",
  NotFoundError: "No camera was found. Connect one, or choose a video.",
  NotReadableError: "The camera does not start. Another program may be using it.",
};

let socket, about; // `about` is the server's greeting, while there is a connection
let source = null; // "camera" or "file"
let chosen, reading = 0; // the file, and the number of the current pass over it
let stale = 0; // passes that were abandoned, and whose signs are still to be ignored
let take = null; // "countdown", "recording" or "recorded"
let pending = [], lastSent = -1, began = 0, lastHand = 0, retryAt = 0;
let outbox = Promise.resolve(), frameRequest = 0, takeTimer, captionTimer, unsaved = false;

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

const pause = (ms) => new Promise((done) => setTimeout(done, ms));
const event = (name) => new Promise((done) => video.addEventListener(name, done, { once: true }));

function say(id, text, problem = false) {
  if ($(id).textContent !== text) $(id).textContent = text;
  $(id).classList.toggle("problem", problem);
}

function refresh() {
  $("camera").textContent = source === "camera" ? "Turn off the camera" : "Turn on the camera";
  $("camera").disabled = Boolean(about?.no_camera);
  $("record").textContent = take === "countdown" ? "Cancel" : take === "recording" ? "Stop recording" : "Record an example";
  $("record").disabled = !(about && source);
  $("submit").disabled = !about || take !== "recorded";
  $("invitation").hidden = Boolean(source);
  $("stage").classList.toggle("mirrored", source === "camera");
  $("stage").classList.toggle("bare", $("bare").checked);
  $("cue").classList.toggle("recording", take === "recording");
  if (take !== "countdown") $("cue").textContent = take === "recording" ? "Sign now" : "";
}

// Frames are encoded in the background, so all messages queue here to keep their order.
function send(message) {
  const target = socket;
  outbox = outbox.then(() => message).then((data) => target.readyState === WebSocket.OPEN && target.send(data));
}

function command(name, fields = {}) {
  send(JSON.stringify({ do: name, ...fields }));
  [pending, lastSent] = [[], -1];
}

function sendFrame(seconds) {
  const scale = Math.min(1, FRAME_SIDE / Math.max(video.videoWidth, video.videoHeight));
  const canvas = element("canvas", "", { width: video.videoWidth * scale, height: video.videoHeight * scale });
  canvas.getContext("2d").drawImage(video, 0, 0, canvas.width, canvas.height);
  const time = new DataView(new ArrayBuffer(8));
  time.setFloat64(0, seconds, true);
  pending.push((lastSent = seconds));
  send(new Promise((done) => canvas.toBlob((jpeg) => done(new Blob([time, jpeg])), "image/jpeg", 0.85)));
}

// While the server is behind, the camera's frames are dropped.
function onCameraFrame(now) {
  if (source !== "camera") return;
  frameRequest = video.requestVideoFrameCallback(onCameraFrame);
  const seconds = Math.max(now - began, 0) / 1000;
  if (about && now > retryAt && pending.length < IN_FLIGHT && seconds > lastSent) sendFrame(seconds);
}

// A file is stepped through and not played, so that a slow machine loses no frame of it.
async function readFile() {
  const run = ++reading, start = performance.now();
  if (!video.readyState) await event("loadedmetadata");
  if (run !== reading) return;
  if (!video.videoWidth) return upload(chosen);
  for (let step = 0; ; step++) {
    const seconds = step / FILE_RATE, due = () => Math.max(start + 1000 * seconds, retryAt);
    video.currentTime = seconds + 0.001;
    await event("seeked");
    while (run === reading && (!about || pending.length >= IN_FLIGHT || performance.now() < due())) await pause(5);
    if (run !== reading) return;
    if (video.currentTime < seconds || video.ended) break;
    sendFrame(seconds);
  }
  if (take === "recording") endTake();
  else command("finish");
}

function draw(points) {
  const canvas = $("skeleton"), unit = 720; // points are in frame heights
  Object.assign(canvas, { height: unit, width: (unit * video.videoWidth) / video.videoHeight || unit });
  const pen = Object.assign(canvas.getContext("2d"), { lineWidth: 3.5, lineCap: "round" });
  const side = (n) => (about.points[n].includes("left") ? "#3aa6ff" : about.points[n].includes("right") ? "#ff8f2e" : "#aab6c2");
  const place = (n) => points[n].map((value) => value * unit);
  for (const [from, to] of points.length ? about.bones : []) {
    if (!(points[from] && points[to])) continue;
    pen.strokeStyle = side(from) === side(to) ? side(from) : "#aab6c2";
    pen.beginPath();
    pen.moveTo(...place(from));
    pen.lineTo(...place(to));
    pen.stroke();
  }
  pen.fillStyle = "#fff";
  points.forEach((point, n) => {
    pen.beginPath();
    if (point) pen.arc(...place(n), 2.5, 0, 2 * Math.PI);
    pen.fill();
  });
}

function showSigns(signs) {
  for (const { label, confidence, start } of stale ? [] : signs) {
    const percent = `${Math.round(confidence * 100)}%`, row = element("li", "");
    row.append(
      element("time", `${Math.floor(start / 60)}:${(Math.floor((start % 60) * 10) / 10).toFixed(1).padStart(4, "0")}`),
      element("bdi", label),
      element("progress", "", { value: confidence, ariaHidden: "true" }),
      element("span", percent, { className: "confidence" }),
    );
    $("transcript").append(row);
    $("transcript").scrollTop = $("transcript").scrollHeight;
    $("caption").replaceChildren(element("bdi", label), " ", element("span", percent));
    $("caption").hidden = false;
    clearTimeout(captionTimer);
    captionTimer = setTimeout(() => ($("caption").hidden = true), 4000);
  }
}

function showTaught(labels) {
  $("taught").replaceChildren(
    ...[...new Set(labels)].map((label) => {
      const item = element("li", ""), count = labels.filter((other) => other === label).length;
      item.append(element("bdi", label), count > 1 ? ` × ${count}` : "");
      return item;
    }),
  );
  Object.assign($("download"), { hidden: !labels.length, href: `taught.onnx?visitor=${about.visitor}` });
}

const replies = {
  hello(reply) {
    const lost = $("taught").children.length && !reply.taught.length;
    about = reply;
    sessionStorage.visitor = reply.visitor;
    $("model").textContent = `${reply.model} · ${reply.signs.toLocaleString("en")} signs`;
    $("licence").textContent = reply.licence.join(" ");
    say("status", reply.no_camera || "Ready. Keep your shoulders and hands in view.");
    if (lost) say("lesson", "The server has restarted, and no longer knows your signs.", true);
    else say("lesson", "Record it once, then name it. Only you see the signs that you teach.");
    showTaught(reply.taught);
  },
  frame(reply) {
    pending = pending.slice(pending.indexOf(reply.seconds) + 1);
    showSigns(reply.signs);
    if (!source) return;
    draw(reply.points);
    if (reply.hands) lastHand = performance.now();
    if (performance.now() - lastHand > 2000) say("status", "No hand is in view. Step back or add light, so that your hands show.", true);
    else say("status", source === "camera" ? "Watching the camera." : `Reading ${chosen.name}…`);
  },
  finished(reply) {
    showSigns(reply.signs);
    if (stale) return void stale--;
    if (source !== "file" || take === "recording") return;
    if (!lastHand) say("status", `No hand was found in ${chosen.name}.`, true);
    else say("status", $("transcript").children.length ? `Finished ${chosen.name}.` : `No known sign was found in ${chosen.name}.`);
  },
  recorded(reply) {
    take = reply.hands ? "recorded" : null;
    if (source === "file") say("status", `Finished ${chosen.name}.`);
    if (!reply.hands) return say("lesson", "No hand showed in the example. Record it again.", true);
    say("lesson", "Now name the sign.");
    $("label").focus();
  },
  taught(reply) {
    [take, unsaved] = [null, true];
    showSigns(reply.signs);
    showTaught(reply.taught);
    say("lesson", "Taught. Sign it to try it. More examples make it surer.");
    $("label").value = "";
    $("record").focus();
  },
  busy() {
    [pending, retryAt] = [[], performance.now() + 2000];
    say("status", "The server is busy with other cameras. Trying again…", true);
    if (source === "file") restartFile();
  },
  error(reply) {
    if (reply.about === "frame") stop();
    say(reply.about === "frame" ? "status" : "lesson", reply.error, true);
  },
};

function connect() {
  const address = new URL(`live?visitor=${sessionStorage.visitor ?? ""}`, location);
  socket = new WebSocket(address.href.replace(/^http/, "ws"));
  socket.onmessage = ({ data }) => {
    const reply = JSON.parse(data);
    replies[reply.type](reply);
    refresh();
  };
  socket.onclose = () => {
    [about, take, pending, stale] = [null, null, [], 0];
    clearTimeout(takeTimer);
    draw([]);
    say("status", "There is no connection to the server. Trying again…", true);
    refresh();
    setTimeout(connect, 1500);
  };
}

function stop() {
  reading++;
  video.cancelVideoFrameCallback(frameRequest);
  video.srcObject?.getTracks().forEach((track) => track.stop());
  URL.revokeObjectURL(video.src);
  video.srcObject = null;
  video.removeAttribute("src");
  video.load();
  clearTimeout(takeTimer);
  if (source) command("finish");
  [source, take] = [null, take === "recorded" ? take : null];
  draw([]);
  refresh();
}

async function toggleCamera() {
  const wasOn = source === "camera";
  stop();
  if (wasOn) return say("status", "The camera is off.");
  if (!navigator.mediaDevices) return say("status", "Browsers give the camera only to pages on localhost or HTTPS.", true);
  say("status", "Starting the camera…");
  try {
    const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user" } });
    stop(); // whatever began while the browser was asking
    video.srcObject = stream;
    stream.getVideoTracks()[0].onended = () => {
      stop();
      say("status", "The camera has stopped.", true);
    };
    [source, began, lastHand] = ["camera", performance.now(), performance.now()];
    refresh();
    await video.play();
    frameRequest = video.requestVideoFrameCallback(onCameraFrame);
  } catch (error) {
    if (error.name !== "AbortError") say("status", CAMERA_FAULTS[error.name] ?? `The camera cannot be used: ${error.message}`, true);
  }
}

// For files that the browser cannot play, such as landmarks.
async function upload(file) {
  stop();
  say("status", `Uploading ${file.name}…`);
  const body = new FormData(), single = about?.no_camera || file.type.startsWith("image/");
  body.append("file", file);
  try {
    const response = await fetch(`${single ? "predict" : "transcribe"}?visitor=${about?.visitor}`, { method: "POST", body });
    const answer = await response.json();
    if (answer.error) return say("status", `${file.name}: ${answer.error}`, true);
    const signs = single ? (answer.sure ? [{ ...answer, start: 0 }] : []) : answer.signs;
    showSigns(signs);
    say("status", signs.length ? `Finished ${file.name}.` : `No known sign was found in ${file.name}.`);
  } catch {
    say("status", `${file.name} could not be sent. There is no connection to the server.`, true);
  }
}

function restartFile() {
  stale++;
  command(take === "recording" ? "record" : "finish");
  readFile();
}

function open(file) {
  if (!file) return;
  $("transcript").replaceChildren();
  if (about?.no_camera) return upload(file);
  if (source && about) stale++;
  stop();
  [source, chosen, lastHand] = ["file", file, 0];
  if (about) say("status", `Reading ${file.name}…`);
  video.src = URL.createObjectURL(file);
  readFile();
  refresh();
}

function endTake() {
  clearTimeout(takeTimer);
  if (take === "recording") command("stop");
  take = null;
  refresh();
}

function countDown(left) {
  take = left ? "countdown" : "recording";
  say("lesson", left ? "Get ready." : "Recording…");
  $("cue").textContent = left;
  if (left) takeTimer = setTimeout(countDown, 1000, left - 1);
  else if (source === "file") restartFile();
  else {
    command("record");
    takeTimer = setTimeout(endTake, TAKE_SECONDS * 1000);
  }
  refresh();
}

video.onerror = () => source === "file" && upload(chosen);
$("camera").onclick = toggleCamera;
$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  open($("file").files[0]);
  $("file").value = "";
};
$("bare").onchange = refresh;
$("clear").onclick = () => $("transcript").replaceChildren();
$("record").onclick = () => (take === "countdown" || take === "recording" ? endTake() : countDown(source === "camera" ? COUNTDOWN : 0));
$("teach").onsubmit = (submitted) => {
  submitted.preventDefault();
  command("teach", { label: $("label").value });
};
$("download").onclick = () => void (unsaved = false);
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (drag) => {
    drag.preventDefault();
    $("stage").classList.toggle("dropping", kind === "dragover");
    if (kind === "drop") open(drag.dataTransfer.files[0]);
  });
}
addEventListener("beforeunload", (leaving) => unsaved && leaving.preventDefault());
connect();
refresh();
