"""The routes, and their OpenAPI description."""

import logging
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, UploadFile, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException as Refusal

from slrzoo.apps.server.gate import refusal
from slrzoo.apps.server.uploads import Uploads
from slrzoo.apps.server.visitors import Visitors
from slrzoo.errors import EnvironmentFailure, UserError
from slrzoo.workers import WorkerDied

_API_VERSION = "1"
_STATIC = Path(__file__).with_name("static")
log = logging.getLogger(__name__)
Aspect = Annotated[str | None, Query(description="Width / height, as 16:9, of landmarks with no frame size")]
Visitor = Annotated[str | None, Query(description="The page's token, for the signs that its visitor taught")]


class Candidate(BaseModel):
    label: str
    confidence: float


class Prediction(BaseModel):
    input: str
    label: str | None = Field(description="Null where the clip shows no sign")
    confidence: float | None
    sure: bool
    top: list[Candidate]
    reason: str | None = Field(None, description="Why there is no label, or why it is unsure")


class Sign(Candidate):
    start: float = Field(description="Seconds")
    end: float


class Transcript(BaseModel):
    input: str
    signs: list[Sign]


class Problem(BaseModel):
    error: str


def _add_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(_: Request, error: HTTPException) -> Response:
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        faults = "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
        return refusal(HTTPException(422, f"{faults}. Send the clip as the multipart field 'file'."))

    @app.exception_handler(UserError)
    async def unusable(_: Request, error: UserError) -> Response:
        return refusal(HTTPException(422, str(error)))

    @app.exception_handler(EnvironmentFailure)
    @app.exception_handler(WorkerDied)
    @app.exception_handler(Exception)
    async def failed(_: Request, error: Exception) -> Response:
        log.error("An upload could not be answered: %s", error)
        return refusal(HTTPException(500, "The server could not read this file. Its log has the cause."))


def create_app(visitors: Visitors, uploads: Uploads, upload_mb: float) -> FastAPI:
    # FastAPI's own pages of documentation load scripts from other sites.
    app = FastAPI(title="slrzoo", version=_API_VERSION, docs_url=None, redoc_url=None)
    _add_error_handlers(app)
    app.mount("/static", StaticFiles(directory=_STATIC))
    problems: dict[int | str, dict[str, Any]] = {
        413: {"model": Problem, "description": f"The upload is over {upload_mb:g} MB"},
        422: {"model": Problem, "description": "The file or a parameter cannot be used"},
        503: {"model": Problem, "description": "The server is busy"},
    }

    async def answer(request: Request, file: UploadFile, visitor: str | None, **job: Any) -> Response:
        fields = await uploads.answer(request, file, job, visitors.taught(visitor))
        return JSONResponse({"input": file.filename, **fields}, 422 if "error" in fields else 200)

    @app.post("/predict", response_model=Prediction, responses=problems)
    async def predict(
        request: Request,
        file: UploadFile,
        top: Annotated[int, Query(ge=1)] = 5,
        aspect: Aspect = None,
        visitor: Visitor = None,
    ) -> Response:
        """Recognise the sign in a video, a photo or a landmark file. The file's name tells its format."""
        return await answer(request, file, visitor, transcribe=False, aspect=aspect, top=top)

    @app.post("/transcribe", response_model=Transcript, responses=problems)
    async def transcribe(
        request: Request, file: UploadFile, aspect: Aspect = None, visitor: Visitor = None
    ) -> Response:
        """Find the signs in a recording, with their times."""
        return await answer(request, file, visitor, transcribe=True, aspect=aspect)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {
            "status": "ok",
            "model": visitors.name,
            "signs": len(visitors.model.labels),
            "upload_mb": upload_mb,
        }

    @app.get("/taught.onnx", response_class=Response, responses={404: {"model": Problem}})
    def taught(visitor: Visitor = None) -> Response:
        """The model with the signs that this visitor taught."""
        if not (model := visitors.taught(visitor)):
            raise HTTPException(404, "This visitor has taught no signs.")
        return Response(model.to_bytes(), media_type="application/octet-stream")

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.websocket("/live")
    async def live(socket: WebSocket, visitor: Visitor = None) -> None:
        await visitors.attend(socket, visitor)

    return app
